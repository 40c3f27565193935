/* One timing for table.py, in a process of its own so that no buffer is warm and the peak is its own.
 *
 *     timed load|map FILE    timed save FILE TARGET
 */
#include <inttypes.h>
#include <ndengine/ndengine.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static int64_t status_bytes(const char *field)
{
    int64_t kibibytes = 0;
    char line[256];
    FILE *status = fopen("/proc/self/status", "r");
    while (status && fgets(line, sizeof line, status))
        if (strncmp(line, field, strlen(field)) == 0)
            kibibytes = strtoll(line + strlen(field), NULL, 10);
    if (status)
        fclose(status);
    return kibibytes * 1024;
}

typedef struct contents {
    nde_file *file;
    int64_t count;
    const char **names;
    nde_array **arrays;
} contents;

static contents load(nde_scope *s, const char *path, bool map)
{
    contents c = {.file = nde_file_open(s, path, &(nde_load_options){sizeof(nde_load_options), .map = map})};
    c.count = c.file ? nde_file_count(c.file) : 0;
    c.names = (const char **)calloc((size_t)c.count + 1, sizeof(const char *));
    c.arrays = (nde_array **)calloc((size_t)c.count + 1, sizeof(nde_array *));
    if (!c.names || !c.arrays) {
        fputs("out of memory\n", stderr);
        exit(EXIT_FAILURE);
    }
    for (int64_t i = 0; i < c.count; i++) {
        c.names[i] = nde_file_name(c.file, i);
        c.arrays[i] = nde_file_load_at(s, c.file, i);
    }
    nde_wait_all(s);
    return c;
}

static void forget(contents *c)
{
    nde_file_close(c->file);
    free((void *)c->names);
    free((void *)c->arrays);
}

static double sum_of(nde_scope *s, const contents *c)
{
    double total = 0;
    for (int64_t i = 0; i < c->count; i++) {
        double sum = 0;
        NDE_READ(s, nde_sum(s, nde_astype(s, c->arrays[i], NDE_FLOAT64), NDE_ALL_AXES, false), &sum, 1);
        total += sum;
    }
    return total;
}

int main(int argc, char **argv)
{
    bool saves = argc == 4 && strcmp(argv[1], "save") == 0;
    if (argc != 3 && !saves) {
        fputs("usage: timed load|map FILE, or timed save FILE TARGET\n", stderr);
        return EXIT_FAILURE;
    }
    nde_scope *s = nde_scope_open(NULL);
    int64_t resident = status_bytes("VmRSS:");
    double start = now();
    contents c = load(s, argv[2], strcmp(argv[1], "map") == 0);
    if (saves) {
        start = now();
        nde_save(s, argv[3], c.names, c.arrays, c.count, NULL);
    }
    double seconds = now() - start;
    int64_t peak = status_bytes("VmHWM:") - resident;
    if (saves) {
        forget(&c);
        c = load(s, argv[3], false);
    }
    double sum = sum_of(s, &c);
    forget(&c);
    if (nde_wait_all(s) == NDE_OK)
        printf("%.9f %" PRId64 " %.17g\n", seconds, peak, sum);
    else
        fprintf(stderr, "%s\n", nde_scope_message(s));
    return nde_scope_close(s);
}
