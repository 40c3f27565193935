/* Well-formed UTF-8: no overlong form, no surrogate, and nothing above U+10FFFF. */
#ifndef NDE_BASE_UTF8_H
#define NDE_BASE_UTF8_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The number of bytes in the first character; 0 if they are not UTF-8. */
size_t nde_decode_utf8(const char *bytes, size_t size, uint32_t *code);

bool nde_is_utf8(const char *bytes, size_t size);

#endif
