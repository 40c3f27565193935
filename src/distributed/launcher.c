#include "distributed/launcher.h"

#include "base/machine.h"
#include "distributed/mpi_api.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Open MPI's, and then MPICH's under its two names. */
static const char *const sonames[] = {"libmpi.so.40", "libmpi.so.12", "libmpich.so.12"};
enum { N_SONAMES = sizeof sonames / sizeof *sonames };

nde_launch nde_find_launch(void)
{
    static const struct {
        const char *variable;
        long least; /* ranks for which it counts; with 0, its value is no count */
        bool suits_mpich;
    } signs[] = {
        {"OMPI_COMM_WORLD_SIZE", 1, false},
        {"PMI_SIZE", 1, true},
        {"SLURM_STEP_NUM_TASKS", 2, false},
        {"PMIX_RANK", 0, false},
        {"PMI_RANK", 0, true},
        {"PMI_PORT", 0, true},
        /* torchrun starts no MPI job, and each of its processes would otherwise train alone. */
        {"WORLD_SIZE", 2, false},
    };
    for (size_t i = 0; i < sizeof signs / sizeof *signs; i++) {
        const char *value = nde_environment(signs[i].variable);
        const long size = value && signs[i].least ? strtol(value, NULL, 10) : 0;
        if (value && size >= signs[i].least)
            return (nde_launch){signs[i].variable, size, signs[i].suits_mpich};
    }
    return (nde_launch){0};
}

bool nde_bind_loaded_mpi(void)
{
    nde_error ignored;
    if (dlsym(RTLD_DEFAULT, "MPI_Init_thread") && nde_mpi_bind(RTLD_DEFAULT, &ignored))
        return true;
    /* A Python extension's libraries are not among the global ones. */
    for (int i = 0; i < N_SONAMES; i++) {
        void *library = dlopen(sonames[i], RTLD_NOW | RTLD_NOLOAD);
        if (library && nde_mpi_bind(library, &ignored))
            return true;
    }
    return false;
}

/* Open MPI's plug-ins need its symbols to be global. */
static bool load(const char *path, nde_error *cause)
{
    void *library = dlopen(path, RTLD_NOW | RTLD_GLOBAL);
    if (!library)
        nde_error_set(cause, NDE_ERROR_UNSUPPORTED, "%s", dlerror());
    else if (!nde_mpi_bind(library, cause))
        nde_error_name(cause, path);
    else
        return true;
    return false;
}

/* The library must be the launcher's own, which conda, pip and a build from source keep off the loader's path. */
static bool load_beside_launcher(const char *soname, nde_error *cause)
{
    char path[PATH_MAX];
    for (const char *folder = nde_environment("PATH"); folder && *folder; folder += strspn(folder, ":")) {
        const int length = (int)strcspn(folder, ":");
        if (*folder == '/' && snprintf(path, sizeof path, "%.*s/mpiexec", length, folder) < PATH_MAX &&
            access(path, X_OK) == 0)
            return snprintf(path, sizeof path, "%.*s/../lib/%s", length, folder, soname) < PATH_MAX &&
                   load(path, cause);
        folder += length;
    }
    return false;
}

bool nde_load_mpi(const nde_launch *launch, nde_error *error)
{
    nde_error cause, other;
    const char *named = nde_environment("NDE_MPI_LIBRARY");
    if (named && load(named, &cause))
        return true;
    for (int i = 0; !named && i < N_SONAMES; i++) {
        const char *soname = sonames[(i + launch->suits_mpich) % N_SONAMES];
        if (load_beside_launcher(soname, &other) || load(soname, i == 0 ? &cause : &other))
            return true;
    }
    nde_error_set(error, NDE_ERROR_UNSUPPORTED,
                  "a launcher started this process (%s is set), but MPI could not be loaded (%s); install Open MPI or "
                  "MPICH, or set NDE_MPI_LIBRARY to the path of the launcher's libmpi",
                  launch->variable, cause.message);
    return false;
}
