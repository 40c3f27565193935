/* The way into and out of every call: the lock, counting, injected failures and faults. */
#include "driver.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_FUNCTIONS = 128 };

struct settings settings;
int64_t counters[STANDIN_COUNTERS];

static struct function_record {
    char name[64];
    int64_t calls, first_failing, last_failing;
    int failure;
} functions[MAX_FUNCTIONS];

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t hold_changed = PTHREAD_COND_INITIALIZER;
static _Thread_local const char *call_in_progress;
static bool forked;
static char own_path[PATH_MAX];

/* Another thread may have held the lock at the fork. */
static void after_fork_in_child(void)
{
    pthread_mutex_init(&lock, NULL);
    forked = settings.initialised;
}

/* The path is resolved now, before the program can change its directory. */
__attribute__((constructor)) static void on_load(void)
{
    Dl_info self;
    if (!dladdr(&settings, &self) || !realpath(self.dli_fname, own_path))
        fault("internal error", "cannot find the library's own path");
    pthread_atfork(NULL, NULL, after_fork_in_child);
}

const char *library_path(void)
{
    return own_path;
}

void fault(const char *kind, const char *format, ...)
{
    char details[512], line[640];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(details, sizeof details, format, arguments);
    va_end(arguments);
    /* Not through a stream, which would allocate: this may be a signal handler. */
    int length = snprintf(line, sizeof line, "stand-in: %.64s: %s\n", kind, details);
    while (write(STDERR_FILENO, line, (size_t)length) < 0 && errno == EINTR) {
    }
    abort();
}

void *allocate(size_t size)
{
    return memset(reallocate(NULL, size), 0, size);
}

void *reallocate(void *old, size_t size)
{
    void *memory = realloc(old, size ? size : 1);
    if (!memory)
        fault("internal error", "no host memory for %zu bytes", size);
    return memory;
}

/* SplitMix64. */
uint32_t random_below(uint32_t limit)
{
    uint64_t bits = settings.random_state += 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return (uint32_t)((bits ^ bits >> 31) % limit);
}

void lock_state(void)
{
    pthread_mutex_lock(&lock);
}

const char *current_call(void)
{
    return call_in_progress;
}

static struct function_record *record_of(const char *function)
{
    struct function_record *record = functions;
    while (record->name[0] && strcmp(record->name, function) != 0)
        record++;
    if (!record->name[0])
        snprintf(record->name, sizeof record->name, "%s", function);
    return record;
}

int enter(const char *function)
{
    lock_state();
    call_in_progress = function;
    struct function_record *record = record_of(function);
    bool fails = ++record->calls >= record->first_failing && record->calls <= record->last_failing;
    return fails && record->failure ? leave(record->failure) : 0;
}

CUresult enter_driver(const char *function)
{
    CUresult status = enter(function);
    if (status != CUDA_SUCCESS)
        return status;
    bool usable = settings.initialised ? !forked : strcmp(function, "cuInit") == 0;
    return usable ? CUDA_SUCCESS : leave(CUDA_ERROR_NOT_INITIALIZED);
}

int leave(int status)
{
    call_in_progress = NULL;
    pthread_mutex_unlock(&lock);
    return status;
}

void await_change_of_hold(void)
{
    pthread_cond_wait(&hold_changed, &lock);
}

void announce_change_of_hold(void)
{
    pthread_cond_broadcast(&hold_changed);
}

void set_sabotage(const char *what)
{
    settings.drop_event_waits = what && strcmp(what, "event-wait") == 0;
    settings.drop_thread_barriers = what && strcmp(what, "syncthreads") == 0;
    if (what && what[0] && !settings.drop_event_waits && !settings.drop_thread_barriers)
        fault("bad setting", "there is no sabotage called \"%s\"", what);
}

/* A misspelt name would otherwise give a count of zero, and a test that cannot fail. */
static void require_exported(const char *function)
{
    void *self = dlopen(own_path, RTLD_NOW | RTLD_NOLOAD);
    bool ours = strncmp(function, "cu", 2) == 0 || strncmp(function, "nvrtc", 5) == 0;
    if (!self || !ours || !dlsym(self, function))
        fault("bad setting", "there is no function called \"%s\"", function);
    dlclose(self);
}

int64_t standin_count(standin_counter counter)
{
    if ((unsigned)counter >= STANDIN_COUNTERS)
        fault("bad setting", "there is no counter %d", (int)counter);
    lock_state();
    int64_t count = counters[counter];
    leave(0);
    return count;
}

int64_t standin_calls(const char *function)
{
    require_exported(function);
    lock_state();
    int64_t calls = record_of(function)->calls;
    leave(0);
    return calls;
}

static void plan_failure(const char *function, int64_t nth, bool for_good, int code)
{
    require_exported(function);
    lock_state();
    struct function_record *record = record_of(function);
    record->first_failing = record->calls + nth;
    record->last_failing = for_good && nth ? INT64_MAX : record->first_failing;
    record->failure = code;
    leave(0);
}

void standin_fail_call(const char *function, int64_t nth, int code)
{
    plan_failure(function, nth, false, code);
}

void standin_fail_from_call(const char *function, int64_t nth, int code)
{
    plan_failure(function, nth, true, code);
}

void standin_sabotage(const char *what)
{
    lock_state();
    set_sabotage(what);
    leave(0);
}
