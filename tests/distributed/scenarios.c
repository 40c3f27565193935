/* Ways for a job to begin and end, one to a run. run.sh says what each must print, and whether the job must fail. */
#include "distributed/mpi_api.h"

#include <dlfcn.h>
#include <ndengine/ndengine.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static nde_scope *s;
static nde_group *group;
static int rank, last;
static const char *argument;

static int verdict(void)
{
    if (nde_scope_status(s) != NDE_OK)
        fprintf(stderr, "rank %d: %s\n", rank, nde_scope_message(s));
    return nde_scope_status(s) != NDE_OK;
}

static void join(void)
{
    group = nde_distributed_init(s);
    if (!group)
        exit(verdict());
    rank = nde_group_rank(group);
    last = nde_group_size(group) - 1;
}

static nde_array *count_ranks(void)
{
    return nde_all_reduce(s, group, nde_int(s, 1), NDE_REDUCE_SUM);
}

static int print_count(nde_array *count)
{
    int64_t ranks;
    if (nde_read(s, count, &ranks, 1, NDE_INT64) == NDE_OK)
        printf("rank %d counts %d\n", rank, (int)ranks);
    return verdict();
}

static int counts(void)
{
    join();
    return print_count(count_ranks());
}

/* The failure lasts. */
static int one_exits_early(void)
{
    join();
    if (rank == last)
        return 0;
    nde_barrier(s, group);
    nde_scope_clear_error(s);
    return print_count(count_ranks());
}

static int copy_nothing(nde_mpi_handle self, int key, void *context, void *value, void *copy, int *is_copied)
{
    (void)self, (void)key, (void)context, (void)value, (void)copy;
    return *is_copied = 0;
}

static int require_the_mark(nde_mpi_handle self, int key, void *value, void *context)
{
    (void)self, (void)key, (void)value, (void)context;
    puts(access(argument, F_OK) == 0 ? "finalises last" : "finalises too soon");
    return 0;
}

/* A rank that exits early stays out of MPI_Finalize until the other, which makes a folder as its mark, has exited too.
 */
static int one_outlives_the_other(void)
{
    join();
    int key;
    if (rank == last)
        return nde_mpi.Comm_create_keyval(copy_nothing, require_the_mark, &key, NULL) ||
               nde_mpi.Comm_set_attr(nde_mpi.self, key, NULL);
    nde_barrier(s, group);
    usleep(200000);
    return mkdir(argument, S_IRWXU);
}

/* It has a collective queued that the others never reach. */
static int one_fails(void)
{
    join();
    while (rank != last)
        pause();
    puts(count_ranks() ? "giving up" : nde_scope_message(s));
    return 3;
}

static int one_stalls(void)
{
    join();
    while (rank == last)
        pause();
    return print_count(count_ranks());
}

static nde_status dawdle(nde_task *task, void *payload)
{
    (void)task, (void)payload;
    usleep(100000);
    return NDE_OK;
}

/* With an argument it is on a GPU, after cuBLAS has registered the newest exit handler. */
static int one_exits_without_waiting(void)
{
    join();
    nde_array *one = nde_ones(s, NDE_INT64, NDE_SCALAR);
    if (argument) {
        nde_scope_set_device(s, NDE_CUDA, 0);
        nde_array *x = nde_all_gather(s, group, nde_ones(s, NDE_FLOAT32, NDE_SHAPE(32, 64)));
        nde_wait(s, nde_matmul(s, x, x));
    }
    nde_push(s, dawdle, NULL, NULL, NULL, 0, &one, 1);
    one = argument ? nde_to_device(s, one, NDE_CUDA, 0) : one;
    nde_array *count = nde_all_reduce(s, group, one, NDE_REDUCE_SUM);
    return rank == last ? nde_scope_close(s) : print_count(count);
}

/* The program has its own MPI, at the thread level that the argument gives, and finalises it with work queued. */
static int hosts_mpi(void)
{
    void *mpi = dlopen(getenv("PMI_SIZE") ? "libmpich.so.12" : "libmpi.so.40", RTLD_NOW | RTLD_LOCAL);
    int (*init)(int *, char ***, int, int *) = NULL, (*finalize)(void) = NULL, level;
    *(void **)&init = mpi ? dlsym(mpi, "MPI_Init_thread") : NULL;
    *(void **)&finalize = mpi ? dlsym(mpi, "MPI_Finalize") : NULL;
    if (!init || !finalize || init(NULL, NULL, argument[0] - '0', &level) != 0)
        return 2;
    join();
    nde_array *count = count_ranks();
    finalize();
    const int status = print_count(count);
    count_ranks();
    return status || !verdict();
}

static nde_status die_half_way(void *context, int64_t done, int64_t total)
{
    (void)context;
    return done < total ? raise(SIGKILL) : NDE_OK;
}

enum { CHECKPOINT_SIZE = 1 << 23 };

static int is_killed_while_saving(void)
{
    join();
    nde_save_options options = NDE_SAVE_OPTIONS_INIT;
    for (int64_t step = 1; nde_barrier(s, group) == NDE_OK; step++) {
        nde_array *state = nde_full(s, nde_int(s, step), NDE_INT32, NDE_SHAPE(CHECKPOINT_SIZE));
        options.progress = step == 2 ? die_half_way : NULL;
        if (rank == 0)
            nde_save(s, argument, (const char *[]){"state"}, &state, 1, &options);
    }
    return verdict();
}

static int reads_checkpoint(void)
{
    nde_file *file = nde_file_open(s, argument, NULL);
    int64_t ones = 0;
    nde_array *is_one = nde_equal(s, nde_file_load(s, file, "state"), nde_int(s, 1));
    nde_read(s, nde_sum(s, is_one, NDE_ALL_AXES, false), &ones, 1, NDE_INT64);
    nde_file_close(file);
    puts(ones == CHECKPOINT_SIZE ? "step 1 is whole" : "damaged");
    return verdict();
}

/* The allocation that takes this from 1 to 0 fails. */
static atomic_long allocations_left;

/* NOLINTBEGIN(bugprone-reserved-identifier) */
void *__real_malloc(size_t size);
void *__wrap_malloc(size_t size);

void *__wrap_malloc(size_t size)
{
    return allocations_left > 0 && --allocations_left == 0 ? NULL : __real_malloc(size);
}
/* NOLINTEND(bugprone-reserved-identifier) */

/* Whether a step with the last rank's nth allocation failing took place on all ranks or on none. -1 if it has fewer. */
static int step_is_atomic(long nth)
{
    nde_array *w[] = {nde_zeros(s, NDE_INT32, NDE_SHAPE(2)), nde_zeros(s, NDE_FLOAT32, NDE_SHAPE(2))};
    nde_array *gradients[] = {
        nde_ones(s, NDE_FLOAT32, NDE_SHAPE(2)),
        nde_from_rows(s, nde_slice(s, w[0], 0, 0, 1, 1), nde_ones(s, NDE_FLOAT32, NDE_SHAPE(1)), 2)};
    w[0] = nde_astype(s, w[0], NDE_FLOAT32);
    nde_optimizer_options options = NDE_OPTIMIZER_OPTIONS_INIT;
    options.lr = 1;
    options.group = group;
    nde_optimizer *sgd = nde_sgd(s, w, 2, &options);
    allocations_left = rank == last ? nth : 0;
    const bool is_refused = nde_optimizer_step_with(s, sgd, gradients, 2) != NDE_OK;
    const bool has_fewer = atomic_exchange(&allocations_left, 0) > 0;
    nde_scope_clear_error(s);
    nde_array *moved = nde_sum(s, nde_add(s, w[0], w[1]), NDE_ALL_AXES, false);
    float total = 1, ends = 0;
    NDE_READ(s, nde_all_reduce(s, group, moved, NDE_REDUCE_MEAN), &total, 1);
    NDE_READ(s, nde_broadcast(s, group, nde_full(s, nde_int(s, has_fewer), NDE_FLOAT32, NDE_SCALAR), last), &ends, 1);
    return total != (is_refused ? 0.0F : -3.0F) ? 0 : ends > 0 ? -1 : 1;
}

/* Each try has a new engine, which has kept no records for reuse. */
static int runs_out_of_memory(void)
{
    join();
    for (long nth = 1;; nth++) {
        nde_engine *engine = NULL;
        nde_engine_create(NULL, &engine, NULL, 0);
        nde_scope_close(s);
        s = nde_scope_open(engine);
        nde_engine_release(engine);
        const int outcome = step_is_atomic(nth);
        if (outcome != 1) {
            printf("%s allocation %ld\n", outcome ? "atomic up to" : "split at", nth);
            return verdict() || !outcome || nde_scope_close(s) || nde_shutdown(NULL, 0);
        }
    }
}

/* Host arrays go on working after NCCL could not start. */
static int counts_on_gpu(void)
{
    join();
    nde_scope_set_device(s, NDE_CUDA, 0);
    const int status = print_count(count_ranks());
    nde_scope_clear_error(s);
    nde_scope_set_device(s, argument ? NDE_CUDA : NDE_CPU, argument && rank == last);
    return print_count(count_ranks()) || status;
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        int (*run)(void);
    } scenarios[] = {
        {"counts", counts},
        {"one_exits_early", one_exits_early},
        {"one_outlives_the_other", one_outlives_the_other},
        {"one_fails", one_fails},
        {"one_stalls", one_stalls},
        {"one_exits_without_waiting", one_exits_without_waiting},
        {"hosts_mpi", hosts_mpi},
        {"is_killed_while_saving", is_killed_while_saving},
        {"reads_checkpoint", reads_checkpoint},
        {"runs_out_of_memory", runs_out_of_memory},
        {"counts_on_gpu", counts_on_gpu},
    };
    setvbuf(stdout, NULL, _IOLBF, 0);
    s = nde_scope_open(NULL);
    argument = argc > 2 ? argv[2] : NULL;
    for (size_t i = 0; argc > 1 && i < sizeof scenarios / sizeof *scenarios; i++)
        if (strcmp(argv[1], scenarios[i].name) == 0)
            return scenarios[i].run();
    return 2;
}
