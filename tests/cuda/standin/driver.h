/* What every part of the stand-in shares: the lock, faults, handles and contexts. */
#ifndef STANDIN_DRIVER_H
#define STANDIN_DRIVER_H

#pragma GCC visibility push(default)
#include <cublas_v2.h>
#include <cuda.h>
#include <nvrtc.h>
#pragma GCC visibility pop

#include "standin.h"

#include <stddef.h>

enum { MAX_DEVICES = 8, WARP_SIZE = 32, MAX_BLOCK_THREADS = 1024 };

/* calls.c. One lock guards all state, and kernels run under it. */

extern struct settings {
    bool initialised;
    int device_count;
    size_t device_memory;
    uint64_t random_state;
    bool drop_event_waits, drop_thread_barriers;
} settings;

extern int64_t counters[STANDIN_COUNTERS];

/* Counts a call and takes the lock. A result other than 0 is the call's error, and the lock is then not held. */
int enter(const char *function);
/* The same for functions that need cuInit first. */
CUresult enter_driver(const char *function);
/* Unlocks, and returns `status`. */
int leave(int status);

void lock_state(void);
/* The function that this thread is in, if it holds the lock, or else NULL. */
const char *current_call(void);

/* Unlocks until the hold changes. */
void await_change_of_hold(void);
void announce_change_of_hold(void);

void set_sabotage(const char *what);
/* The absolute path of this library. */
const char *library_path(void);
uint32_t random_below(uint32_t limit);
/* Zeroed memory for the stand-in's own records. Running out is a fault. */
void *allocate(size_t size);
void *reallocate(void *old, size_t size);
_Noreturn void fault(const char *kind, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* handles.c. Handles are never reused, so a stale one is always recognised. */

typedef enum {
    HANDLE_STREAM,
    HANDLE_CUFFT,
    HANDLE_EVENT,
    HANDLE_MODULE,
    HANDLE_FUNCTION,
    HANDLE_POOL,
    HANDLE_CUBLAS,
    HANDLE_CUSOLVER,
    HANDLE_CUSOLVER_PARAMS,
    HANDLE_PROGRAM
} handle_kind;

/* A context is known by the value of its CUcontext. */
void *open_handle(handle_kind kind, void *object, CUcontext owner);
/* Faults unless the handle is live and of this kind, and its owner, if any, is live. */
void *find_object(handle_kind kind, const void *handle);
/* The same, and its owner must be current. */
void *find_current_object(handle_kind kind, const void *handle);
void close_handle(handle_kind kind, const void *handle);

/* devices.c */

/* Faults if the calling thread has none. */
CUcontext current_context(void);
/* Faults if the context has been destroyed. */
int device_of(CUcontext context);

/* signals.c */

void install_signal_handlers(void);

#endif
