/* Never sanitized: it runs before a sanitizer has started, and its lock would hide races. */
#include "robustness/faults.h"

#include "ops/core/op.h"

#include <errno.h>
#include <fcntl.h>
#include <jansson.h>
#include <limits.h>
#include <sched.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum { NO_KIND = -1, MOST_HELD = 1 << 14 };

static atomic_int failing_kind = NO_KIND;
static atomic_long n_calls, n_failed, first_failing, last_failing, failing_period;
static atomic_size_t largest_block;
static atomic_int has_refused_foreigner;

/* False while the C library or a sanitizer starts or ends a thread, which is not the library's to answer for. */
static _Thread_local bool takes_part;

/* Without a time zone, each of libzip's calls of mktime replaces a block that the C library keeps. */
__attribute__((constructor)) static void prepare(void)
{
    setenv("TZ", "UTC0", 1);
    tzset();
    takes_part = true;
}

static void plan(fault_kind kind, long first, long last, long period)
{
    n_calls = n_failed = 0;
    first_failing = first;
    last_failing = last;
    failing_period = period;
    failing_kind = (int)kind;
}

void fail_calls(fault_kind kind, long first, long last)
{
    plan(kind, first, last, 1);
}

void fail_periodically(fault_kind kind, long period)
{
    plan(kind, 1, LONG_MAX, period);
}

long stop_failing(void)
{
    failing_kind = NO_KIND;
    return n_failed;
}

void limit_block_size(size_t bytes)
{
    largest_block = bytes;
}

static bool fails(fault_kind kind, int error)
{
    if (failing_kind != (int)kind || !takes_part)
        return false;
    const long nth = ++n_calls;
    if (nth < first_failing || nth > last_failing || nth % failing_period != 0)
        return false;
    n_failed++;
    errno = error;
    return true;
}

static _Thread_local bool is_parsing_json;

/* Jansson's parser does not survive when the buffer for a token, which doubles from 16 bytes, cannot grow. */
static bool may_be_json_token(size_t size)
{
    return is_parsing_json && size > 16 && (size & (size - 1)) == 0;
}

static bool refuses(size_t size, bool is_foreign)
{
    if (may_be_json_token(size))
        return false;
    if ((!largest_block || size <= largest_block) && !fails(FAULT_ALLOCATION, ENOMEM))
        return false;
    has_refused_foreigner |= is_foreign;
    errno = ENOMEM;
    return true;
}

/* ---- What is held ---- */

static atomic_bool is_tracking;
static atomic_flag is_locked = ATOMIC_FLAG_INIT;
static struct {
    uintptr_t resource;
    bool is_foreign;
} held[MOST_HELD];
static atomic_long n_held;

static void lock(void)
{
    while (atomic_flag_test_and_set(&is_locked))
        sched_yield();
}

static void hold(uintptr_t resource, bool is_foreign)
{
    if (!is_tracking || !takes_part)
        return;
    lock();
    if (n_held == MOST_HELD)
        abort();
    held[n_held].resource = resource;
    held[n_held].is_foreign = is_foreign;
    n_held++;
    atomic_flag_clear(&is_locked);
}

static void let_go(uintptr_t resource)
{
    if (n_held == 0)
        return;
    lock();
    long i = n_held - 1;
    while (i >= 0 && held[i].resource != resource)
        i--;
    if (i >= 0)
        held[i] = held[--n_held];
    atomic_flag_clear(&is_locked);
}

static void *held_block(void *block, bool is_foreign)
{
    if (block && block != MAP_FAILED)
        hold((uintptr_t)block, is_foreign);
    return block;
}

static int held_descriptor(int descriptor)
{
    if (descriptor >= 0)
        hold((uintptr_t)descriptor, false);
    return descriptor;
}

void track_resources(bool on)
{
    is_tracking = on;
}

/* Such a block stays listed, which keeps LeakSanitizer quiet about it too. */
static volatile uintptr_t excused[MOST_HELD];
static long n_excused;

static void excuse_foreign_blocks(void)
{
    lock();
    for (long i = n_held - 1; i >= 0; i--) {
        if (held[i].is_foreign) {
            excused[n_excused++ % MOST_HELD] = held[i].resource;
            held[i] = held[--n_held];
        }
    }
    atomic_flag_clear(&is_locked);
}

long excused_blocks(void)
{
    return n_excused;
}

__attribute__((weak)) void __asan_describe_address(uintptr_t address); /* NOLINT(bugprone-reserved-identifier) */

long await_no_resources(void)
{
    enum { PAUSE_MICROSECONDS = 100, MOST_PAUSES = 100000 };
    if (atomic_exchange(&has_refused_foreigner, false))
        excuse_foreign_blocks();
    for (int i = 0; i < MOST_PAUSES && n_held > 0; i++)
        usleep(PAUSE_MICROSECONDS);
    if (n_held > 0 && __asan_describe_address)
        __asan_describe_address(held[0].resource);
    return n_held;
}

/* ---- The allocator: a sanitizer's if there is one, or else the C library's ---- */

/* NOLINTBEGIN(bugprone-reserved-identifier, readability-inconsistent-declaration-parameter-name) */
#define UNDERLYING(type, name, parameters)                                                                             \
    type __libc_##name parameters;                                                                                     \
    __attribute__((weak)) type __interceptor_##name parameters
#define REAL(name) (__interceptor_##name ? __interceptor_##name : __libc_##name)

/* Whether the caller is in a shared library. */
extern char __executable_start[], etext[];
#define FOREIGN                                                                                                        \
    ((char *)__builtin_return_address(0) < __executable_start || (char *)__builtin_return_address(0) > etext)

UNDERLYING(void *, malloc, (size_t size));
UNDERLYING(void *, calloc, (size_t count, size_t size));
UNDERLYING(void *, realloc, (void *old, size_t size));
UNDERLYING(void *, memalign, (size_t alignment, size_t size));
UNDERLYING(void, free, (void *block));

void *reliable_malloc(size_t size)
{
    return REAL(malloc)(size);
}

void *fallible_block(size_t bytes, size_t alignment)
{
    return fails(FAULT_HOOK, ENOMEM) ? NULL : held_block(REAL(memalign)(alignment, bytes), false);
}

void *malloc(size_t size)
{
    return refuses(size, FOREIGN) ? NULL : held_block(REAL(malloc)(size), FOREIGN);
}

void *calloc(size_t count, size_t size)
{
    return refuses(count * size, FOREIGN) ? NULL : held_block(REAL(calloc)(count, size), FOREIGN);
}

void *realloc(void *old, size_t size)
{
    if (refuses(size, FOREIGN))
        return NULL;
    let_go((uintptr_t)old);
    return held_block(REAL(realloc)(old, size), FOREIGN);
}

int posix_memalign(void **block, size_t alignment, size_t size)
{
    *block = refuses(size, FOREIGN) ? NULL : held_block(REAL(memalign)(alignment, size), FOREIGN);
    return *block ? 0 : ENOMEM;
}

void free(void *block)
{
    if (block)
        let_go((uintptr_t)block);
    REAL(free)(block);
}

/* ---- The library's own calls, which mk/soak.mk sends here ---- */

#define WRAP(type, name, parameters)                                                                                   \
    type __real_##name parameters;                                                                                     \
    type __wrap_##name parameters;                                                                                     \
    type __wrap_##name parameters

WRAP(void *, mmap, (void *at, size_t size, int access, int flags, int file, off_t offset))
{
    bool refused = refuses(size, false) || (file >= 0 && fails(FAULT_FILE, ENODEV));
    return refused ? MAP_FAILED : held_block(__real_mmap(at, size, access, flags, file, offset), false);
}

WRAP(int, munmap, (void *at, size_t size))
{
    let_go((uintptr_t)at);
    return __real_munmap(at, size);
}

WRAP(json_t *, json_loadb, (const char *text, size_t size, size_t flags, json_error_t *error))
{
    is_parsing_json = true;
    json_t *value = __real_json_loadb(text, size, flags, error);
    is_parsing_json = false;
    return value;
}

typedef struct thread_start {
    void *(*run)(void *);
    void *argument;
} thread_start;

static void *run_thread(void *given)
{
    const thread_start start = *(thread_start *)given;
    free(given);
    takes_part = true;
    void *result = start.run(start.argument);
    takes_part = false;
    return result;
}

WRAP(int, pthread_create, (pthread_t * thread, const pthread_attr_t *settings, void *(*run)(void *), void *argument))
{
    thread_start *start = malloc(sizeof *start);
    if (!start)
        return EAGAIN;
    *start = (thread_start){run, argument};
    const bool took_part = takes_part;
    takes_part = false;
    int error = __real_pthread_create(thread, settings, run_thread, start);
    takes_part = took_part;
    if (error)
        free(start);
    return error;
}

#define OPEN(at, real_arguments)                                                                                       \
    va_list rest;                                                                                                      \
    va_start(rest, flags);                                                                                             \
    mode_t mode = (flags & O_TMPFILE) == O_TMPFILE || (flags & O_CREAT) ? va_arg(rest, mode_t) : 0;                    \
    va_end(rest);                                                                                                      \
    return fails(FAULT_FILE, EMFILE) ? -1 : held_descriptor(__real_open##at real_arguments)

WRAP(int, open, (const char *path, int flags, ...))
{
    OPEN(, (path, flags, mode));
}

WRAP(int, openat, (int folder, const char *path, int flags, ...))
{
    OPEN(at, (folder, path, flags, mode));
}

/* As on Linux, the descriptor is gone even after an error. */
WRAP(int, close, (int file))
{
    let_go((uintptr_t)file);
    int result = __real_close(file);
    return fails(FAULT_FILE, EIO) ? -1 : result;
}

/* Thousands of real ones would take minutes. */
WRAP(int, fsync, (int file))
{
    (void)file;
    return fails(FAULT_FILE, EIO) ? -1 : 0;
}

WRAP(FILE *, fopen, (const char *path, const char *mode))
{
    return fails(FAULT_FILE, EMFILE) ? NULL : __real_fopen(path, mode);
}

WRAP(int, fclose, (FILE * file))
{
    int result = __real_fclose(file);
    return fails(FAULT_FILE, ENOSPC) ? EOF : result;
}

#define FILE_CALL(type, name, parameters, arguments, error)                                                            \
    WRAP(type, name, parameters)                                                                                       \
    {                                                                                                                  \
        return fails(FAULT_FILE, error) ? -1 : __real_##name arguments;                                                \
    }

FILE_CALL(ssize_t, pread, (int file, void *out, size_t size, off_t at), (file, out, size, at), EIO)
FILE_CALL(ssize_t, pwrite, (int file, const void *data, size_t size, off_t at), (file, data, size, at), ENOSPC)
FILE_CALL(int, fstat, (int file, struct stat *facts), (file, facts), EIO)
FILE_CALL(int, fstatat, (int at, const char *path, struct stat *facts, int flags), (at, path, facts, flags), EIO)
FILE_CALL(int, fchmod, (int file, mode_t mode), (file, mode), EPERM)
FILE_CALL(int, fchown, (int file, uid_t user, gid_t group), (file, user, group), EPERM)
FILE_CALL(ssize_t, readlinkat, (int at, const char *path, char *out, size_t size), (at, path, out, size), EIO)
FILE_CALL(int, renameat, (int from, const char *old, int to, const char *name), (from, old, to, name), EIO)
FILE_CALL(int, linkat, (int from, const char *old, int to, const char *name, int flags), (from, old, to, name, flags),
          ENOSPC)

#define HANDLE_CALL(name, parameters, arguments)                                                                       \
    WRAP(nde_array *, name, parameters)                                                                                \
    {                                                                                                                  \
        if (nde_scope_is_ok(s) && fails(FAULT_HANDLE, ENOMEM))                                                         \
            return nde_scope_fail(s, NDE_ERROR_MEMORY, #name ": out of memory for a handle");                          \
        return __real_##name arguments;                                                                                \
    }

HANDLE_CALL(nde_apply_to,
            (nde_scope * s, const nde_op *op, nde_array *const *inputs, int32_t count, const void *attributes),
            (s, op, inputs, count, attributes))
HANDLE_CALL(nde_array_new,
            (nde_scope * s, const char *call, nde_device *device, nde_dtype dtype, const int64_t *shape, int32_t ndim),
            (s, call, device, dtype, shape, ndim))
HANDLE_CALL(nde_array_view,
            (nde_scope * s, const char *call, const nde_array *base, const int64_t *shape, int32_t ndim),
            (s, call, base, shape, ndim))
HANDLE_CALL(nde_int, (nde_scope * s, int64_t value), (s, value))
HANDLE_CALL(nde_float, (nde_scope * s, double value), (s, value))
HANDLE_CALL(nde_bool, (nde_scope * s, bool value), (s, value))
/* NOLINTEND(bugprone-reserved-identifier, readability-inconsistent-declaration-parameter-name) */
