/* Finding and loading LAPACK. No lock is held meanwhile, since a fork would leave it locked. */
#include "cpu/linalg/lapack.h"

#include "base/alloc.h"
#include "base/float_mode.h"
#include "base/integers.h"
#include "base/signals.h"
#include "base/thread.h"

#include <dlfcn.h>
#include <limits.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define OPENBLAS "libopenblas.so.0"

static nde_lapack *_Atomic loaded;

const nde_lapack *nde_loaded_lapack(void)
{
    return loaded;
}

bool nde_could_map(int64_t bytes)
{
    void *mapping =
        mmap(NULL, (size_t)bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return mapping != MAP_FAILED && munmap(mapping, (size_t)bytes) == 0;
}

/* SciPy's builds of OpenBLAS have a prefix. */
static bool find(void *library, const char *letter, const char *name, void *function)
{
    void *address = NULL;
    for (int prefixed = 0; prefixed < 2 && !address; prefixed++) {
        char symbol[64];
        (void)snprintf(symbol, sizeof symbol, "%s%s%s", prefixed ? "scipy_" : "", letter, name);
        address = dlsym(library, symbol);
    }
    memcpy(function, (void *)&address, sizeof address);
    return address;
}

static bool find_routines(void *library, nde_lapack *lapack)
{
    static const char *const letters[2][2] = {{"s", "d"}, {"c", "z"}};
    bool has_all = true;
    for (int is_complex = 0; is_complex < 2; is_complex++) {
        for (int is_double = 0; is_double < 2; is_double++) {
#define FIND(real, complex)                                                                                            \
    has_all &= find(library, letters[is_complex][is_double], (const char *[]){#real "_", #complex "_"}[is_complex],    \
                    (void *)&lapack->of[is_complex][is_double].real);
            NDE_FOR_LAPACK_ROUTINES(FIND)
        }
    }
    return has_all;
}

static void find_threading(void *library, nde_lapack *lapack)
{
    int (*get_parallel)(void);
    if (find(library, "", "openblas_get_parallel", (void *)&get_parallel) &&
        find(library, "", "openblas_get_num_threads", (void *)&lapack->get_threads) &&
        find(library, "", "openblas_set_num_threads", (void *)&lapack->set_threads))
        lapack->threading = get_parallel();
    find(library, "", "omp_get_max_threads", (void *)&lapack->get_openmp_threads);
    find(library, "", "omp_set_num_threads", (void *)&lapack->set_openmp_threads);
}

enum { MOST_THREADS = 128 };

/* Those that OpenBLAS starts as it is loaded. */
static int count_its_threads(void)
{
    static const char *const variables[] = {"OPENBLAS_NUM_THREADS", "GOTO_NUM_THREADS", "OMP_NUM_THREADS"};
    cpu_set_t cores;
    const int64_t most = sched_getaffinity(0, sizeof cores, &cores) ? MOST_THREADS : CPU_COUNT(&cores);
    int64_t asked = 0;
    for (int i = 0; i < 3 && asked <= 0; i++) {
        const char *value = nde_environment(variables[i]);
        asked = value ? strtol(value, NULL, 10) : 0;
    }
    return (int)nde_lesser(nde_lesser(asked > 0 ? asked : most, most), MOST_THREADS) - 1;
}

static void *pass_through(void *gate)
{
    pthread_mutex_lock(gate);
    pthread_mutex_unlock(gate);
    return NULL;
}

/* OpenBLAS ends the process if it cannot start a thread, and a thread spins if it cannot map its buffer. */
static bool has_room_to_load(void)
{
    enum { LIBRARY_BYTES = 64 << 20 };
    const int wanted = count_its_threads();
    pthread_t threads[MOST_THREADS];
    pthread_mutex_t gate = PTHREAD_MUTEX_INITIALIZER;
    int started = 0;
    pthread_mutex_lock(&gate);
    while (started < wanted && pthread_create(&threads[started], NULL, pass_through, &gate) == 0)
        started++;
    const bool has_room =
        started == wanted && nde_could_map(LIBRARY_BYTES + (int64_t)(wanted + 1) * NDE_OPENBLAS_BUFFER_BYTES);
    pthread_mutex_unlock(&gate);
    while (started > 0)
        pthread_join(threads[--started], NULL);
    return has_room;
}

/* A package that carries its own has it beside the shared object that this code is in. */
static const char *bundled_path(char path[PATH_MAX])
{
    Dl_info facts;
    const char *own = dladdr((void *)&loaded, &facts) ? facts.dli_fname : NULL;
    const char *slash = own && *own == '/' ? strrchr(own, '/') : NULL;
    if (!slash || !strstr(slash, ".so"))
        return NULL;
    return snprintf(path, PATH_MAX, "%.*s/libndengine_lapack.so", (int)(slash - own), own) < PATH_MAX ? path : NULL;
}

static nde_status try_file(const char *path, nde_lapack *lapack, nde_error *error)
{
    void *hosts = dlopen(OPENBLAS, RTLD_NOW | RTLD_LOCAL | RTLD_NOLOAD);
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL | RTLD_NOLOAD);
    *lapack = (nde_lapack){.is_the_hosts = library};
    if (!library && !has_room_to_load())
        return nde_error_set(error, NDE_ERROR_MEMORY,
                             "there is no room for OpenBLAS, which needs a thread and 129 MiB of address space for "
                             "each core; OPENBLAS_NUM_THREADS=1 makes that less");
    library = library ? library : dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return nde_error_set(error, NDE_ERROR_UNSUPPORTED, "%s", dlerror());
    if (!find_routines(library, lapack))
        return nde_error_set(error, NDE_ERROR_UNSUPPORTED, "%s lacks some of LAPACK's routines", path);
    find_threading(library, lapack);
    lapack->is_the_hosts |= hosts && dlsym(hosts, "dgetrf_") == dlsym(library, "dgetrf_");
    return NDE_OK;
}

static nde_status search(nde_lapack *lapack, nde_error *error)
{
    char bundled[PATH_MAX];
    nde_error cause;
    const char *named = nde_environment("NDE_LAPACK");
    const char *paths[] = {named ? named : bundled_path(bundled), named ? NULL : OPENBLAS,
                           named ? NULL : "liblapack.so.3"};
    nde_status status = NDE_ERROR_UNSUPPORTED;
    for (int i = 0; i < 3 && status == NDE_ERROR_UNSUPPORTED; i++)
        status = paths[i] ? try_file(paths[i], lapack, &cause) : status;
    if (status != NDE_ERROR_UNSUPPORTED)
        return status == NDE_OK ? NDE_OK : nde_error_set(error, status, "%s", cause.message);
    if (named)
        return nde_error_set(error, status, "LAPACK could not be loaded from NDE_LAPACK: %s", cause.message);
    return nde_error_set(error, status,
                         "LAPACK is missing (%s); install OpenBLAS (apt-get install libopenblas0-pthread), or set "
                         "NDE_LAPACK to its path",
                         cause.message);
}

nde_status nde_load_lapack(bool (*before_use)(void), nde_error *error)
{
    if (loaded)
        return NDE_OK;
    nde_lapack *lapack = nde_malloc(sizeof *lapack), *none = NULL;
    if (!lapack)
        return nde_error_set(error, NDE_ERROR_MEMORY, "out of memory while loading LAPACK");
    /* OpenBLAS's threads inherit both. */
    sigset_t signals;
    nde_block_signals(&signals);
    const nde_float_mode mode = nde_float_mode_enter();
    nde_status status = search(lapack, error);
    nde_float_mode_leave(mode);
    pthread_sigmask(SIG_SETMASK, &signals, NULL);
    if (status == NDE_OK && !before_use())
        status = nde_error_set(error, NDE_ERROR_MEMORY, "out of memory while loading LAPACK");
    if (status != NDE_OK || !atomic_compare_exchange_strong(&loaded, &none, lapack))
        nde_free(lapack);
    return status;
}
