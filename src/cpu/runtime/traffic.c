#include "cpu/runtime/traffic.h"

#include <string.h>

/* Views of one buffer that start near each other, as in a stencil, find each other's elements in the cache. Within a
 * line they are one stream. */
enum { NEAR_BYTES = 128 << 10 };

bool nde_should_stream(const nde_cpu *cpu, const nde_buffer *out, int64_t bytes_written, int64_t bytes_read)
{
    /* The system has just cleared a fresh buffer's pages through the cache. */
    return bytes_written + bytes_read > cpu->streaming_bytes && bytes_written > cpu->streaming_bytes / 4 &&
           !out->is_zeroed;
}

static bool trails_another(const nde_call *call, const nde_view *view, int64_t within_bytes)
{
    for (const nde_view *other = call->operands; other < call->operands + call->n_operands; other++)
        if (other->buffer == view->buffer && other->offset > view->offset &&
            other->offset - view->offset < within_bytes / nde_itemsize(view->dtype))
            return true;
    return false;
}

nde_traffic nde_traffic_of(const nde_cpu *cpu, const nde_call *call, int64_t bytes_written)
{
    const int64_t bytes_read = nde_call_bytes_read(call);
    nde_traffic traffic = {.is_far = bytes_written + bytes_read > cpu->streaming_bytes, .ways = 1};
    if (!traffic.is_far)
        return traffic;
    traffic.streams = nde_should_stream(cpu, call->out.buffer, bytes_written, bytes_read);
    int n_large = 0;
    for (int i = 0; i < call->n_operands; i++) {
        const nde_view *view = &call->operands[i];
        if (nde_view_bytes(call, view) <= (bytes_read + bytes_written) / (2 * NDE_MAX_OPERANDS))
            continue;
        n_large += !trails_another(call, view, NDE_CACHE_LINE);
        traffic.fetched |= trails_another(call, view, NEAR_BYTES) ? 0 : 1U << i;
    }
    traffic.ways = n_large ? (int)nde_larger(NDE_MOST_WAYS / n_large, 1) : 1;
    return traffic;
}

void nde_stream_bytes(const nde_loops *loops, char *to, const char *from, int64_t bytes)
{
    const int64_t head = nde_lesser((int64_t)((0 - (uintptr_t)to) % NDE_CACHE_LINE), bytes);
    const int64_t end = head + ((bytes - head) & -(int64_t)NDE_CACHE_LINE);
    if (head)
        memcpy(to, from, (size_t)head);
    loops->moves->stream(to + head, from + head, end - head);
    if (end < bytes)
        memcpy(to + end, from + end, (size_t)(bytes - end));
}
