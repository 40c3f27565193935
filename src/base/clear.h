#ifndef NDE_BASE_CLEAR_H
#define NDE_BASE_CLEAR_H

#include <string.h>

/* For a struct of 16 to 512 bytes. gcc would clear it with a string instruction, which is slow to start. */
static inline void nde_clear_struct(void *block, size_t size)
{
    enum { PIECE = 16 };
#pragma GCC unroll 32
    for (size_t at = 0; at < size; at += PIECE) {
        memset((char *)block + (at + PIECE <= size ? at : size - PIECE), 0, PIECE);
        __asm__("" : "+r"(block));
    }
}

#endif
