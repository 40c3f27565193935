/* A stand-in for the CUDA driver, NVRTC, cuBLAS and cuFFT, in one library, for tests on machines without a GPU.
 *
 * It compiles kernels with g++, runs stream work late and in a seeded order, and checks every access. What the real
 * libraries refuse for its values comes back as the same error code. Misuse, which they may or may not notice, is a
 * fault: one line on stderr, "stand-in: KIND: details", and then abort().
 *
 *   NDE_STANDIN_DEVICES    how many devices; 2 by default, 8 at most
 *   NDE_STANDIN_MEMORY     bytes on each, with an optional K, M or G; 2G by default
 *   NDE_STANDIN_SEED       chooses the order of streams, blocks and warps
 *   NDE_STANDIN_SABOTAGE   "event-wait" or "syncthreads"; see standin_sabotage
 *
 * cuInit reads these. With NDE_STANDIN_SOURCES, the source of each module that is loaded goes into that folder.
 *
 * NVRTC runs in another process, so files steer it. While NDE_STANDIN_NVRTC_FAILURE names a symbolic link, compiling
 * returns the number that the link points to, or for "crash" dies. Loaded as FILE, it takes its version and its oldest
 * and newest architectures from FILE.profile, as in "12 4 50 90".
 *
 * The hooks below are for dlsym; all may be called from any thread, and before cuInit.
 */
#ifndef STANDIN_H
#define STANDIN_H

#include <stdbool.h>
#include <stdint.h>

typedef enum standin_counter {
    STANDIN_LIVE_ALLOCATIONS, /* on devices; one stops counting at the call that frees it */
    STANDIN_LIVE_PINNED_BLOCKS,
    STANDIN_LIVE_STREAMS,
    STANDIN_LIVE_EVENTS,
    STANDIN_LIVE_MODULES,
    STANDIN_LIVE_POOLS,
    STANDIN_LIVE_CUBLAS_HANDLES,
    STANDIN_LIVE_PROGRAMS,
    STANDIN_LIVE_CUFFT_PLANS,
    STANDIN_CONTEXT_RETAINS,        /* not yet released */
    STANDIN_STREAMS_WITH_KERNELS,   /* here and below, a matrix product counts as a kernel */
    STANDIN_KERNEL_KERNEL_OVERLAPS, /* kernels queued unordered with another on their device */
    STANDIN_KERNEL_COPY_OVERLAPS,   /* the same between kernels and copies to or from pinned memory */
    STANDIN_PAGEABLE_COPIES,
    STANDIN_STAGED_PEER_COPIES, /* through the host, because a pool was closed to the other device */
    STANDIN_RESERVED_BYTES,     /* that pools hold, used or not */
    STANDIN_RELEASES_AT_WAITS,  /* a pool gave memory back because it was over its threshold */
    STANDIN_COUNTERS
} standin_counter;

#pragma GCC visibility push(default)

int64_t standin_count(standin_counter counter);

/* Calls so far, failed ones included. Here and below, `function` is an exported name such as "cuStreamDestroy_v2";
 * any other is a fault. */
int64_t standin_calls(const char *function);

/* Makes the nth next call (1 is the very next, 0 cancels) do nothing and return `code`. */
void standin_fail_call(const char *function, int64_t nth, int code);

/* The same for that call and all later ones, until either hook is called again. */
void standin_fail_from_call(const char *function, int64_t nth, int code);

/* "event-wait" drops every cuStreamWaitEvent. "syncthreads" removes every __syncthreads; it does so as kernels run, so
 * cached modules neither escape it nor carry it on. NULL or "" restores both. */
void standin_sabotage(const char *what);

/* While held, devices seem busy: queries say "not ready" and waits for unfinished work block. A thread that waits for
 * completions then cannot order work by accident, which makes tests of overlap and of missing waits repeatable. */
void standin_hold(bool held);

/* The same for just the newest kernel and what comes after it, until standin_hold is called. */
void standin_hold_newest_kernel(void);

/* The newest live device allocation, or NULL. */
void *standin_live_allocation(void);

#pragma GCC visibility pop

#endif
