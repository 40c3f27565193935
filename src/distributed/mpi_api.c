#include "distributed/mpi_api.h"

#include <dlfcn.h>
#include <string.h>

nde_mpi_api nde_mpi;

/* Room for MPI_MAX_LIBRARY_VERSION_STRING, and for MPI_MAX_ERROR_STRING. */
enum { VERSION_SIZE = 8192, ERROR_SIZE = 1024 };

static bool bind_functions(void *library, nde_error *error)
{
#define FUNCTION(name, parameters) {"MPI_" #name, &nde_mpi.name},
    static const struct {
        const char *name;
        void *member;
    } functions[] = {NDE_FOR_MPI_FUNCTIONS(FUNCTION)};
    for (size_t i = 0; i < sizeof functions / sizeof *functions; i++) {
        void *address = dlsym(library, functions[i].name);
        if (!address) {
            nde_error_set(error, NDE_ERROR_UNSUPPORTED, "it has no %s, so it is not MPI 3 or later", functions[i].name);
            return false;
        }
        memcpy(functions[i].member, (const void *)&address, sizeof address);
    }
    return true;
}

/* A program that links Open MPI has its own copy of each object that it names, which the library then uses too. */
static nde_mpi_handle find_object(void *library, const char *name)
{
    void *global = dlsym(RTLD_DEFAULT, name);
    return (nde_mpi_handle)(global ? global : dlsym(library, name));
}

static bool is_like_mpich(void)
{
    char version[VERSION_SIZE] = "";
    int length;
    nde_mpi.Get_library_version(version, &length);
    return strstr(version, "MPICH") || strstr(version, "MVAPICH") || strstr(version, "Intel");
}

bool nde_mpi_bind(void *library, nde_error *error)
{
    if (!bind_functions(library, error))
        return false;
    const bool is_open_mpi = dlsym(library, "ompi_mpi_comm_world");
    if (!is_open_mpi && !is_like_mpich()) {
        nde_error_set(error, NDE_ERROR_UNSUPPORTED, "it has neither Open MPI's binary interface nor MPICH's");
        return false;
    }
#define BIND(name, object, number) nde_mpi.name = is_open_mpi ? find_object(library, object) : (number);
    NDE_FOR_MPI_HANDLES(BIND)
    nde_mpi.in_place = (void *)(intptr_t)(is_open_mpi ? 1 : -1); /* NOLINT(performance-no-int-to-ptr) */
    nde_mpi.by_machine = is_open_mpi ? 0 : 1;
    return true;
}

bool nde_mpi_ok(int code, const char *function, nde_error *error)
{
    if (code == 0)
        return true;
    char text[ERROR_SIZE] = "";
    int length;
    nde_mpi.Error_string(code, text, &length);
    nde_error_set(error, NDE_ERROR_IO, "MPI_%s failed: %s", function, text);
    return false;
}
