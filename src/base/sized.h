/* A caller's structure that begins with its size. */
#ifndef NDE_BASE_SIZED_H
#define NDE_BASE_SIZED_H

#include <stdbool.h>
#include <stddef.h>

/* A newer program's structure may be longer than `known` bytes, as long as it asks for nothing in the rest.
 * A size that was never set must not send the search far beyond the structure. */
static inline bool nde_size_is_usable(const void *given, size_t least, size_t known)
{
    enum { PLAUSIBLE_SIZE = 4096 };
    const size_t size = *(const size_t *)given;
    bool usable = size >= least && size <= PLAUSIBLE_SIZE;
    for (size_t at = known; usable && at < size; at++)
        usable = ((const char *)given)[at] == 0;
    return usable;
}

#endif
