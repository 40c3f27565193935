/* A caller's options struct, which may be from an older or a newer header. */
#ifndef NDE_IO_STREAM_OPTIONS_H
#define NDE_IO_STREAM_OPTIONS_H

#include "base/sized.h"
#include "ndarray/context/scope.h"

#include <string.h>

/* Fills `out`, with zeros for what `given` lacks. `given` may be NULL. */
static inline bool nde_copy_options(nde_scope *s, const char *call, void *out, size_t size, const void *given)
{
    size_t given_size = given ? *(const size_t *)given : 0;
    if (given && !nde_size_is_usable(given, sizeof(size_t), size)) {
        nde_scope_fail(s, NDE_ERROR_ARGUMENT, "%s: the options have a size of %zu, and this library's have %zu", call,
                       given_size, size);
        return false;
    }
    memset(out, 0, size);
    if (given)
        memcpy(out, given, given_size < size ? given_size : size);
    return true;
}

#endif
