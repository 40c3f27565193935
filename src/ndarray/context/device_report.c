#include "cuda/runtime/backend.h"
#include "ndarray/context/scope.h"

#include <stdio.h>

int64_t nde_describe_devices(nde_scope *s, char *text, size_t capacity)
{
    if (nde_scope_is_ok(s) && !text && capacity > 0)
        nde_scope_fail(s, NDE_ERROR_ARGUMENT, "describe_devices: the buffer is NULL, with a capacity of %zu", capacity);
    nde_device_info cpu = {.size = sizeof cpu};
    if (nde_get_device_info(s, NDE_CPU, 0, &cpu) != NDE_OK)
        return -1;
    nde_text whole = {0};
    nde_text_add(&whole, "cpu: %s, %d threads, %lld MiB\n", cpu.name, s->engine->config.threads,
                 (long long)(cpu.memory_bytes >> 20));
    nde_cuda_report(&whole);
    if (whole.failed)
        nde_scope_fail(s, NDE_ERROR_MEMORY, "describe_devices: out of memory for the text");
    const int length = whole.failed ? -1 : snprintf(text, capacity, "%s", whole.data);
    nde_free(whole.data);
    return length;
}
