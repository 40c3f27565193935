/* Well-formed UTF-8: no overlong form, no surrogate, and nothing above U+10FFFF. */
#ifndef NDE_BASE_UTF8_H
#define NDE_BASE_UTF8_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The number of bytes in the first character; 0 if they are not UTF-8. */
size_t nde_decode_utf8(const char *bytes, size_t size, uint32_t *code);

bool nde_is_utf8(const char *bytes, size_t size);

/* Not a control, nor a mark that breaks the line or turns its direction. */
static inline bool nde_is_printable(uint32_t code)
{
    const bool is_control = code < ' ' || (code >= 0x7f && code < 0xa0);
    const bool is_mark = code == 0x61c || code == 0x200e || code == 0x200f || (code >= 0x2028 && code <= 0x202e) ||
                         (code >= 0x2066 && code <= 0x206f);
    return !is_control && !is_mark;
}

#endif
