/* Joining the other processes, and leaving them at exit. */
#include "distributed/group.h"

#include "base/thread.h"
#include "distributed/launcher.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <unistd.h>

enum { DEFAULT_TIMEOUT = 1800, LONGEST_TIMEOUT = 1000000000 };

static pthread_mutex_t joining = PTHREAD_MUTEX_INITIALIZER;
static nde_group alone = {.size = 1}, everyone;
static _Atomic pid_t member; /* the process that has begun to join, which can be tried only once */
static nde_error refusal;    /* if that failed */
static bool owns_mpi;
static atomic_bool has_left;

static bool may_call_mpi(const nde_group *group)
{
    int is_main = 0;
    return group->thread_level >= NDE_MPI_THREAD_SERIALIZED || (nde_mpi.Is_thread_main(&is_main) == 0 && is_main);
}

/* Whether all ranks will now finalise MPI. */
static bool leave(void)
{
    if (atomic_exchange(&has_left, true) || !may_call_mpi(&everyone))
        return false;
    nde_leave_group(&everyone);
    return !everyone.is_abandoned && !everyone.is_lost;
}

/* MPI_Finalize waits for all ranks, so one that has failed must not call it. The launcher then ends the others. */
static void at_exit(int status, void *unused)
{
    (void)unused;
    if (getpid() != member || everyone.is_abandoned)
        return;
    if (status != 0 || nde_inside_foreign_work || nde_thread_name()) {
        everyone.is_abandoned = true;
        nde_await_driver();
    } else if (leave() && owns_mpi) {
        nde_mpi.Finalize();
    }
}

void nde_renew_exit_handler(void)
{
    (void)on_exit(at_exit, NULL);
}

/* MPI_Finalize begins by deleting the attributes of MPI_COMM_SELF. */
static int at_finalize(nde_mpi_handle self, int key, void *value, void *context)
{
    (void)self, (void)key, (void)value, (void)context;
    if (getpid() == member && !everyone.is_abandoned)
        leave();
    return 0;
}

static int copy_nothing(nde_mpi_handle self, int key, void *context, void *value, void *copy, int *is_copied)
{
    (void)self, (void)key, (void)context, (void)value, (void)copy;
    return *is_copied = 0;
}

static bool watch_for_the_end(nde_error *error)
{
    /* Neither callback can be taken back, so the library must stay loaded. */
    Dl_info library;
    if (dladdr(&everyone, &library))
        (void)dlopen(library.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
    int key;
    if (!NDE_MPI(error, Comm_create_keyval, copy_nothing, at_finalize, &key, NULL) ||
        !NDE_MPI(error, Comm_set_attr, nde_mpi.self, key, NULL))
        return false;
    if (on_exit(at_exit, NULL) == 0)
        return true;
    nde_error_set(error, NDE_ERROR_MEMORY, "out of memory for an exit handler");
    return false;
}

static bool read_timeout(nde_group *group, nde_error *error)
{
    const char *text = nde_environment("NDE_DISTRIBUTED_TIMEOUT");
    char *end = NULL;
    group->timeout = text ? strtoll(text, &end, 10) : DEFAULT_TIMEOUT;
    if (!text || (!*end && group->timeout >= 1 && group->timeout <= LONGEST_TIMEOUT))
        return true;
    nde_error_set(error, NDE_ERROR_ARGUMENT, "NDE_DISTRIBUTED_TIMEOUT is \"%s\", not whole seconds from 1 to %d", text,
                  LONGEST_TIMEOUT);
    return false;
}

static bool start_mpi(nde_group *group, nde_error *error)
{
    int has_started = 0, has_ended = 0;
    nde_mpi.Initialized(&has_started);
    nde_mpi.Finalized(&has_ended);
    if (has_ended) {
        nde_error_set(error, NDE_ERROR_UNSUPPORTED, "the program has finalised MPI");
        return false;
    }
    owns_mpi = !has_started;
    return has_started ? NDE_MPI(error, Query_thread, &group->thread_level)
                       : NDE_MPI(error, Init_thread, NULL, NULL, NDE_MPI_THREAD_MULTIPLE, &group->thread_level);
}

/* A communicator of our own keeps our messages apart from the program's. */
static bool meet(nde_group *group, nde_error *error)
{
    nde_mpi_handle machine = 0;
    int local_size = 0;
    const bool has_met =
        NDE_MPI(error, Comm_dup, nde_mpi.world, &group->ranks) &&
        NDE_MPI(error, Comm_set_errhandler, group->ranks, nde_mpi.errors_return) &&
        NDE_MPI(error, Comm_rank, group->ranks, &group->rank) &&
        NDE_MPI(error, Comm_size, group->ranks, &group->size) &&
        NDE_MPI(error, Comm_split_type, group->ranks, nde_mpi.by_machine, group->rank, nde_mpi.no_info, &machine) &&
        NDE_MPI(error, Comm_rank, machine, &group->local_rank) && NDE_MPI(error, Comm_size, machine, &local_size) &&
        NDE_MPI(error, Comm_free, &machine);
    group->is_on_one_machine = local_size == group->size;
    return has_met;
}

static void join(nde_group *group, const nde_launch *launch, nde_error *error)
{
    group->process = getpid();
    member = group->process;
    if (!start_mpi(group, error) || !meet(group, error))
        return;
    if (group->size < launch->size)
        nde_error_set(
            error, NDE_ERROR_UNSUPPORTED,
            "%s is %ld, but MPI found %d rank(s); start the program with the mpirun of the MPI that it loads, "
            "or set NDE_MPI_LIBRARY to the path of the launcher's libmpi",
            launch->variable, launch->size, group->size);
    else if (!nde_agreement_init(group))
        nde_error_set(error, NDE_ERROR_MEMORY, "out of memory for a group");
    else
        watch_for_the_end(error);
}

static nde_group *find_group(nde_error *error)
{
    if (!member) {
        const nde_launch launch = nde_find_launch();
        const bool is_loaded = nde_bind_loaded_mpi();
        int has_started = 0;
        if (is_loaded)
            nde_mpi.Initialized(&has_started);
        if (!launch.variable && !has_started)
            return &alone;
        if (!read_timeout(&everyone, error) || (!is_loaded && !nde_load_mpi(&launch, error)))
            return NULL;
        join(&everyone, &launch, &refusal);
    }
    if (refusal.status == NDE_OK)
        return &everyone;
    *error = refusal;
    return NULL;
}

static bool refuse_child(nde_scope *s, const char *call)
{
    if (s)
        nde_scope_fail(s, NDE_ERROR_UNSUPPORTED, "%s: this is a forked child of a rank, and no rank itself", call);
    return false;
}

nde_group *nde_distributed_init(nde_scope *s)
{
    static const char call[] = "distributed_init";
    if (!nde_scope_enter(s, call))
        return NULL;
    if (member && member != getpid()) {
        refuse_child(s, call);
        return NULL;
    }
    pthread_mutex_lock(&joining);
    nde_group *group = find_group(&s->error);
    pthread_mutex_unlock(&joining);
    return group ? group : nde_scope_blame(s, call);
}

bool nde_check_group(nde_scope *s, const char *call, const nde_group *group)
{
    if (group && group->size > 1 && group->process != getpid())
        return refuse_child(s, call);
    const char *fault = !group                    ? "the group is NULL"
                        : nde_inside_foreign_work ? "cannot queue work or wait inside a task"
                        : group->size == 1        ? NULL
                        : has_left                ? "this rank has left the group, by exit or MPI_Finalize"
                        : !may_call_mpi(group)    ? "the program initialised MPI for its main thread alone"
                                                  : NULL;
    if (fault && s)
        nde_scope_fail(s, group ? NDE_ERROR_UNSUPPORTED : NDE_ERROR_ARGUMENT, "%s: %s", call, fault);
    return !fault;
}

int32_t nde_group_rank(const nde_group *group)
{
    return group ? group->rank : -1;
}

int32_t nde_group_size(const nde_group *group)
{
    return group ? group->size : -1;
}

int32_t nde_group_local_rank(const nde_group *group)
{
    return group ? group->local_rank : -1;
}
