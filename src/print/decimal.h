/* The shortest decimal digits that identify a binary float, in exact arithmetic.
 * printf and strtod would not do: they follow the locale, and know no 16-bit floats. */
#ifndef NDE_PRINT_DECIMAL_H
#define NDE_PRINT_DECIMAL_H

#include <stdint.h>

typedef struct nde_float_format {
    int precision;    /* bits of the significand, the implied one included */
    int min_exponent; /* the smallest subnormal is 2 to this power */
} nde_float_format;

enum { NDE_MAX_DIGITS = 17 }; /* enough for any float64 */

/* digits[0].digits[1]digits[2]... times 10 to the power `exponent`, without trailing zeros. */
typedef struct nde_decimal {
    uint8_t digits[NDE_MAX_DIGITS];
    int count;
    int exponent;
} nde_decimal;

typedef struct nde_digit_limits {
    int min_digits; /* significant ones, even if fewer would identify the value */
    int max_digits; /* significant ones, at most NDE_MAX_DIGITS */
    int max_places; /* after the point; the first significant digit is always given */
} nde_digit_limits;

/* The digits of |value|, which is finite and exact in `format`. Zero is the one digit 0. */
nde_decimal nde_shortest_decimal(double value, nde_float_format format, nde_digit_limits limits);

/* The digit that counts units of 10 to the power `place`. */
int nde_decimal_digit(const nde_decimal *decimal, int place);

#endif
