/* usage: compile_ahead ARCHITECTURE CACHE TARGET SOURCE...
 * Fills the kernel cache TARGET with those sources' code. CACHE keeps it for the next time. */
#include "base/alloc.h"
#include "cuda/jit/compiler.h"

#include <stdio.h>
#include <stdlib.h>

static char *read_source(const char *path)
{
    char *text = NULL;
    size_t capacity = 0;
    FILE *file = fopen(path, "r");
    if (!file || getdelim(&text, &capacity, '\0', file) < 0) {
        perror(path);
        exit(EXIT_FAILURE);
    }
    fclose(file);
    return text;
}

static bool add(nde_compiler *compiler, const char *cache, const char *target, const char *path, nde_error *error)
{
    char *source = read_source(path);
    const nde_fingerprint fingerprint = nde_fingerprint_of(compiler, source);
    nde_cubin cubin = {0};
    setenv("NDE_CACHE_DIR", cache, 1);
    const bool has_code = nde_disk_cache_read(&cubin, fingerprint) || nde_compile(compiler, &cubin, source, error);
    if (has_code) {
        nde_disk_cache_write(&cubin, fingerprint);
        setenv("NDE_CACHE_DIR", target, 1);
        nde_disk_cache_write(&cubin, fingerprint);
    }
    nde_free(cubin.data);
    free(source);
    return has_code;
}

int main(int argc, char **argv)
{
    enum { ANY_DRIVER = 99000 };
    nde_error error = {.message = "usage: compile_ahead ARCHITECTURE CACHE TARGET SOURCE..."};
    nde_compiler compiler;
    bool ok = argc > 4 && nde_compiler_open(&compiler, (int)strtol(argv[1], NULL, 10), ANY_DRIVER, NULL, &error);
    for (int i = 4; ok && i < argc; i++)
        ok = add(&compiler, argv[2], argv[3], argv[i], &error);
    if (!ok)
        fprintf(stderr, "%s\n", error.message);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
