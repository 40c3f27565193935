/* Loads the shared library, leaves work queued, shuts it down and unloads it, several times over. */
#include <dlfcn.h>
#include <ndengine/ndengine.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define CALL(name) ((__typeof__(&(name)))dlsym(library, #name))

enum { ROUNDS = 3, SIDE = 128 };

static bool use(void *library)
{
    nde_scope *s = CALL(nde_scope_open)(NULL);
    nde_array *x = CALL(nde_ones)(s, NDE_FLOAT32, NDE_SHAPE(SIDE, SIDE));
    float largest = 0;
    CALL(nde_trace_start)(s);
    nde_array *product = CALL(nde_max)(s, CALL(nde_matmul)(s, x, x), NDE_ALL_AXES, false);
    CALL(nde_read)(s, product, &largest, 1, NDE_FLOAT32);
    for (int i = 0; i < 4; i++)
        CALL(nde_matmul)(s, x, x);
    return CALL(nde_scope_close)(s) == NDE_OK && largest == SIDE && CALL(nde_shutdown)(NULL, 0) == NDE_OK;
}

/* A handler that the library had left behind would crash. */
static bool can_fork(void)
{
    int status = -1;
    pid_t child = fork();
    if (child == 0)
        _exit(0);
    return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

static const char *try_once(const char *path)
{
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return dlerror();
    if (!use(library))
        return "the work or the shutdown failed";
    if (dlclose(library) != 0 || dlopen(path, RTLD_NOW | RTLD_NOLOAD))
        return "the library is still loaded";
    return can_fork() ? NULL : "a fork failed";
}

int main(int argc, char **argv)
{
    const char *problem = argc == 2 ? NULL : "give the path of libndengine.so";
    for (int round = 0; round < ROUNDS && !problem; round++)
        problem = try_once(argv[1]);
    if (problem)
        fprintf(stderr, "unload: %s\n", problem);
    return problem ? EXIT_FAILURE : EXIT_SUCCESS;
}
