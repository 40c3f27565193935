/* What OpenBLAS needs of its callers. It ends the process when too many call at once, hangs when it cannot map a
 * buffer, overflows a small stack, and knows nothing of the engine's threads. A fork waits for running work, so it
 * never finds a call under way. */
#include "cpu/linalg/lapack.h"

#include "base/signals.h"
#include "base/thread.h"
#include "cpu/runtime/cpu.h"

enum { MOST_CALLS = 32, LEAST_STACK = 4 << 20, OWN_STACK = 16 << 20, HEAP_MARGIN = 8 << 20 };

static struct {
    pthread_mutex_t mutex;
    pthread_cond_t one_left;
    int n_calls;
    int n_narrow;    /* that asked for one thread */
    int wide;        /* what the last of the others asked for, or 0 */
    int own_setting; /* OpenBLAS's count of threads while it is lowered, or 0 */
    bool has_buffer; /* one is mapped, and is ours to use */
} gate = {.mutex = PTHREAD_MUTEX_INITIALIZER, .one_left = PTHREAD_COND_INITIALIZER};

/* The count is the process's, so it is lowered only in an OpenBLAS that we loaded, and only while calls run. */
static void settle_threads(const nde_lapack *lapack)
{
    if (!lapack->get_threads || lapack->threading != NDE_OWN_THREADS || lapack->is_the_hosts)
        return;
    const int now = lapack->get_threads(), own = gate.own_setting ? gate.own_setting : now;
    const int wanted = gate.n_narrow ? 1 : gate.wide ? (int)nde_lesser(gate.wide, own) : own;
    gate.own_setting = wanted == own ? 0 : own;
    if (wanted != now)
        lapack->set_threads(wanted);
}

static bool has_room(const nde_lapack *lapack, int threads)
{
    const int64_t lacking = gate.n_calls + 1 - gate.has_buffer;
    const int64_t bytes = lacking * NDE_OPENBLAS_BUFFER_BYTES + (threads > 1 ? HEAP_MARGIN : 0);
    return !lapack->get_threads || bytes == 0 || nde_could_map(bytes);
}

static bool enter(const nde_lapack *lapack, int threads)
{
    /* Its build without threads may also be without locks. */
    const int most = lapack->get_threads && lapack->threading == NDE_NO_THREADS ? 1 : MOST_CALLS;
    bool may_enter;
    pthread_mutex_lock(&gate.mutex);
    while (!(may_enter = gate.n_calls < most && has_room(lapack, threads)) && gate.n_calls > 0)
        pthread_cond_wait(&gate.one_left, &gate.mutex);
    if (may_enter) {
        if (!gate.has_buffer && !lapack->is_the_hosts) {
            /* Not every routine takes a buffer, but this one does. */
            const int one = 1;
            lapack->of[0][0].getrf(&one, &one, &(float){1}, &one, &(int){0}, &(int){0});
            gate.has_buffer = true;
        }
        gate.n_calls++;
        gate.n_narrow += threads == 1;
        gate.wide = threads > 1 ? threads : gate.wide;
        settle_threads(lapack);
    }
    pthread_mutex_unlock(&gate.mutex);
    return may_enter;
}

static void leave(const nde_lapack *lapack, int threads)
{
    pthread_mutex_lock(&gate.mutex);
    gate.n_calls--;
    gate.n_narrow -= threads == 1;
    gate.wide = gate.n_calls ? gate.wide : 0;
    settle_threads(lapack);
    pthread_cond_broadcast(&gate.one_left);
    pthread_mutex_unlock(&gate.mutex);
}

typedef struct guarded {
    int threads;
    void (*body)(void *context);
    void *context;
    bool has_run;
} guarded;

/* The OpenMP build makes the calling thread's count its setting for the process, unless that is 1. Nor do OpenMP's
 * threads survive a fork. So it runs on one. */
static void *run(void *argument)
{
    guarded *g = argument;
    const nde_lapack *lapack = nde_loaded_lapack();
    const bool has_openmp =
        lapack->threading == NDE_OPENMP_THREADS && lapack->get_openmp_threads && lapack->set_openmp_threads;
    const int own_count = has_openmp ? lapack->get_openmp_threads() : 0;
    if (has_openmp)
        lapack->set_openmp_threads(1);
    g->has_run = enter(lapack, g->threads);
    if (g->has_run) {
        g->body(g->context);
        leave(lapack, g->threads);
    }
    if (has_openmp)
        lapack->set_openmp_threads(own_count);
    return NULL;
}

/* False on a coroutine's stack too, whose size is unknown. */
static bool has_deep_stack(void)
{
    static _Thread_local void *lowest;
    static _Thread_local size_t size;
    pthread_attr_t facts;
    if (!size && pthread_getattr_np(pthread_self(), &facts) == 0) {
        pthread_attr_getstack(&facts, &lowest, &size);
        pthread_attr_destroy(&facts);
    }
    const uintptr_t left = (uintptr_t)__builtin_frame_address(0) - (uintptr_t)lowest;
    return left >= LEAST_STACK && left <= size;
}

static void run_on_deep_stack(guarded *g)
{
    pthread_attr_t settings;
    pthread_t thread;
    sigset_t signals;
    if (pthread_attr_init(&settings) != 0)
        return;
    nde_block_signals(&signals);
    const bool started =
        pthread_attr_setstacksize(&settings, OWN_STACK) == 0 && pthread_create(&thread, &settings, run, g) == 0;
    pthread_sigmask(SIG_SETMASK, &signals, NULL);
    if (started)
        pthread_join(thread, NULL);
    pthread_attr_destroy(&settings);
}

bool nde_with_lapack(int threads, void (*body)(void *context), void *context, nde_error *error)
{
    guarded g = {threads, body, context, false};
    if (nde_cpu_is_exiting) {
        nde_error_set(error, NDE_ERROR_UNSUPPORTED, "LAPACK cannot be called once the process is exiting");
        return false;
    }
    if (has_deep_stack())
        run(&g);
    else
        run_on_deep_stack(&g);
    if (!g.has_run)
        nde_error_set(error, NDE_ERROR_MEMORY, "out of memory for OpenBLAS, which needs 129 MiB of address space");
    return g.has_run;
}
