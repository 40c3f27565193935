/* The inside of a server: threads share one table, each has a scope of its own, a request's buffers are used where
 * they lie, and a bad request costs nothing but its own reply. Standard input and output stand in for a network. */
#include "parts/command.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_THREADS = 64, MAX_NEAREST = 100, MAX_REQUEST_ROWS = 4096 };

static const char usage[] = "server TABLE [--threads N] [--nearest K]";
static const char help[] = "Answers each line of standard input, a list of row numbers, with the K rows of TABLE\n"
                           "(default: 3) that are nearest to their mean by cosine. N threads (default: 4) answer at\n"
                           "once, so a reply begins with its request's line number. TABLE is any file of one 2-D\n"
                           "array, such as those that embed and word2vec save.\n";

typedef struct options {
    const char *path;
    int64_t threads, nearest;
} options;

/* Only `n_requests` changes, under the lock in serve. */
typedef struct service {
    nde_array *table; /* read-only, with rows of unit length */
    int64_t nearest, n_requests;
} service;

typedef struct request {
    int64_t rows[MAX_REQUEST_ROWS], count;
} request;

typedef struct reply {
    int64_t rows[MAX_NEAREST];
    float cosines[MAX_NEAREST];
} reply;

static nde_array *at_unit_length(nde_scope *s, nde_array *x)
{
    nde_array *lengths = nde_sqrt(s, nde_sum(s, nde_square(s, x), NDE_AXES(-1), true));
    return nde_where(s, nde_greater(s, lengths, nde_int(s, 0)), nde_divide(s, x, lengths), x);
}

/* x itself if it is already on that device. */
static nde_array *beside(nde_scope *s, const nde_array *other, nde_array *x)
{
    bool is_there = nde_device_of(x) == nde_device_of(other);
    return is_there ? x : nde_to_device(s, x, nde_device_of(other), nde_device_id(other));
}

/* A call on wrapped memory has finished with it when it returns, so the buffers may be on the caller's stack. */
static nde_status answer(nde_scope *s, const service *v, request *in, reply *out)
{
    const int64_t k = v->nearest;
    nde_array *asked = nde_wrap(s, in->rows, in->count, NDE_INT64, NDE_SHAPE(in->count), NDE_READ_ONLY, NULL, NULL);
    nde_array *rows = nde_wrap(s, out->rows, k, NDE_INT64, NDE_SHAPE(k), 0, NULL, NULL);
    nde_array *cosines = nde_wrap(s, out->cosines, k, NDE_FLOAT32, NDE_SHAPE(k), 0, NULL, NULL);

    nde_array *mean = nde_mean(s, nde_take(s, v->table, beside(s, v->table, asked), 0), NDE_AXES(0), false);
    nde_array *best_rows = NULL;
    nde_array *best = nde_top_k(s, nde_matmul(s, v->table, at_unit_length(s, mean)), k, 0, true, &best_rows);
    nde_assign(s, rows, beside(s, rows, best_rows));
    nde_assign(s, cosines, beside(s, cosines, best));

    /* A row out of range is an error in the data. It marks this request's results, and never the table. */
    nde_wait(s, rows);
    nde_wait(s, cosines);
    return nde_scope_reset(s);
}

/* Returns what is wrong with the line, or NULL. */
static const char *parse_request(char *line, size_t length, request *in)
{
    static const char separators[] = " ,\t\r\n";
    if (strlen(line) != length)
        return "a request must be text";
    in->count = 0;
    char *rest = NULL;
    for (char *word = strtok_r(line, separators, &rest); word; word = strtok_r(NULL, separators, &rest)) {
        if (in->count == MAX_REQUEST_ROWS)
            return "the request has too many rows";
        if ((in->rows[in->count++] = parse_count(word)) < 0)
            return "a request must be row numbers, which count from 0";
    }
    return in->count == 0 ? "the request is empty" : NULL;
}

static void handle(nde_scope *s, const service *v, int64_t number, char *line, size_t length)
{
    request in;
    reply out = {0};
    const char *error = parse_request(line, length, &in);
    if (!error && answer(s, v, &in, &out) != NDE_OK)
        error = s ? nde_scope_message(s) : "out of memory";

    flockfile(stdout);
    printf("%" PRId64 ":", number);
    if (error)
        printf(" error: %s", error);
    for (int64_t i = 0; i < v->nearest && !error; i++)
        printf(" %" PRId64 " (%.3f)", out.rows[i], out.cosines[i]);
    putchar('\n');
    funlockfile(stdout);
    nde_scope_clear_error(s);
}

static void *serve(void *context)
{
    static pthread_mutex_t input_lock = PTHREAD_MUTEX_INITIALIZER;
    service *v = context;
    nde_scope *s = nde_scope_open(NULL);
    char *line = NULL;
    size_t capacity = 0;
    for (;;) {
        pthread_mutex_lock(&input_lock);
        ssize_t length = getline(&line, &capacity, stdin);
        int64_t number = ++v->n_requests;
        pthread_mutex_unlock(&input_lock);
        if (length < 0)
            break;
        handle(s, v, number, line, (size_t)length);
    }
    free(line);
    nde_scope_close(s);
    return NULL;
}

static bool load_table(nde_scope *s, nde_scope *scratch, const options *o, service *v)
{
    nde_file *file = nde_file_open(scratch, o->path, NULL);
    const int64_t count = nde_file_count(file);
    nde_array *stored = count == 1 ? nde_file_load_at(scratch, file, 0) : NULL;
    nde_file_close(file);
    if (!succeeded(scratch))
        return false;
    if (nde_ndim(stored) != 2)
        return complain("%s: the file must hold one array, which is 2-D", o->path);
    if (nde_shape(stored)[0] < o->nearest)
        return complain("%s: --nearest must be at most the number of rows, %" PRId64, o->path, nde_shape(stored)[0]);

    bool finite = false;
    NDE_READ(scratch, nde_all(scratch, nde_isfinite(scratch, stored), NDE_ALL_AXES, false), &finite, 1);
    nde_array *unit = at_unit_length(scratch, nde_astype(scratch, stored, NDE_FLOAT64));
    if (!succeeded(scratch) || !(finite || complain("%s: the table holds NaN or infinite values", o->path)))
        return false;
    *v = (service){nde_as_read_only(s, nde_astype(s, unit, NDE_FLOAT32)), o->nearest, 0};
    nde_wait(s, v->table);
    nde_scope_reset(scratch);
    return succeeded(s);
}

static bool run_server(nde_scope *s, nde_scope *scratch, const void *settings)
{
    const options *o = settings;
    service v = {0};
    if (!load_table(s, scratch, o, &v))
        return false;
    pthread_t threads[MAX_THREADS];
    int64_t started = 0;
    while (started < o->threads - 1 && pthread_create(&threads[started], NULL, serve, &v) == 0)
        started++;
    serve(&v);
    while (started > 0)
        pthread_join(threads[--started], NULL);
    return feof(stdin) || complain("cannot read standard input");
}

int main(int argc, char **argv)
{
    options o = {.threads = 4, .nearest = 3};
    const argument arguments[] = {{"TABLE", .text = &o.path},
                                  {"--threads", .count = &o.threads, .most = MAX_THREADS},
                                  {"--nearest", .count = &o.nearest, .most = MAX_NEAREST},
                                  {0}};
    return run_command(&(command){usage, help, arguments, &o, run_server}, argc, argv);
}
