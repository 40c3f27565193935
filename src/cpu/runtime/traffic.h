/* How to walk operands that are too large for the cache.
 *
 * One core cannot fill the path to memory from a single stream of addresses. It does from about four, if they are far
 * apart and each takes short turns. */
#ifndef NDE_CPU_RUNTIME_TRAFFIC_H
#define NDE_CPU_RUNTIME_TRAFFIC_H

#include "cpu/runtime/cpu.h"

typedef struct nde_traffic {
    bool is_far;      /* not all of it stays in the cache */
    bool streams;     /* the output goes past the cache, so each thread must fence */
    uint32_t fetched; /* a bit for each operand that leads a stream */
    int ways;         /* how many parts of the work should take turns */
} nde_traffic;

nde_traffic nde_traffic_of(const nde_cpu *cpu, const nde_call *call, int64_t bytes_written);

/* Whether a result is better stored past the cache, when `bytes_read` pass through too. */
bool nde_should_stream(const nde_cpu *cpu, const nde_buffer *out, int64_t bytes_written, int64_t bytes_read);

/* memcpy, with the whole cache lines stored past the cache. With edges, that pays from this many bytes. */
enum { NDE_LEAST_STREAMED = 8 * NDE_CACHE_LINE };
void nde_stream_bytes(const nde_loops *loops, char *to, const char *from, int64_t bytes);

#endif
