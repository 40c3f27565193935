#include "blas_alone.h"
#include "../harness/inputs.h"
#include "../harness/support.h"
#include "../harness/timing.h"

#include <cblas.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

typedef struct {
    bool transposed;
    int m, n, k;
    float *a, *b, *out;
} product;

static double multiply(void *state, int64_t count)
{
    const product *p = state;
    double start = now();
    for (int64_t i = 0; i < count; i++)
        cblas_sgemm(CblasRowMajor, p->transposed ? CblasTrans : CblasNoTrans, CblasNoTrans, p->m, p->n, p->k, 1, p->a,
                    p->transposed ? p->m : p->k, p->b, p->n, 0, p->out, p->n);
    return (now() - start) / (double)count;
}

static double time_product(const bench_row *row)
{
    product p = {.transposed = row->transposes_first,
                 .m = (int)row->operands[0].shape[row->transposes_first],
                 .n = (int)row->operands[1].shape[1],
                 .k = (int)row->operands[1].shape[0],
                 .a = generate_input(row, 0),
                 .b = generate_input(row, 1)};
    p.out = allocate((size_t)p.m * (size_t)p.n * sizeof(float));
    /* A new process needs a longer warm-up: its pages are untouched, and its threads may share a core. */
    time_round(multiply, &p);
    double seconds = time_round(multiply, &p);
    free(p.a);
    free(p.b);
    free(p.out);
    return seconds;
}

int blas_alone_main(const char *row_name, int threads)
{
    openblas_set_num_threads(threads);
    for (int i = 0; i < row_count; i++) {
        bench_row row = row_at(i, SCALE_CPU);
        if (row.kind == KIND_MATMUL && strcmp(row.name, row_name) == 0) {
            double seconds = time_product(&row);
            return fwrite(&seconds, sizeof seconds, 1, stdout) == 1 ? EXIT_SUCCESS : EXIT_FAILURE;
        }
    }
    fail("%s is not a matmul row", row_name);
}

double time_blas_alone(const bench_row *row, int threads)
{
    let_threads_settle();
    char thread_count[16];
    snprintf(thread_count, sizeof thread_count, "%d", threads);
    char *arguments[] = {"bench", BLAS_ALONE_FLAG, (char *)row->name, thread_count, NULL};
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        fail("cannot make a pipe");
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    pid_t child;
    if (posix_spawn(&child, "/proc/self/exe", &actions, NULL, arguments, environ) != 0)
        fail("cannot start a process for OpenBLAS");
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    double seconds;
    if (read(ends[0], &seconds, sizeof seconds) != (ssize_t)sizeof seconds)
        fail("%s: the process for OpenBLAS gave no time", row->name);
    close(ends[0]);
    waitpid(child, NULL, 0);
    return seconds;
}
