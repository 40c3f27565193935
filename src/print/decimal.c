/* Steele and White's method: emit digits until they fall within half a gap of the value. */
#include "print/decimal.h"

#include <math.h>
#include <stdbool.h>

/* The largest number is a margin: below 2^1076 times 10^17. */
enum { MAX_LIMBS = 37 };

/* Least significant limb first. Limbs from `used` on are zero. */
typedef struct natural {
    uint32_t limbs[MAX_LIMBS];
    int used;
} natural;

/* What the digits so far leave of the value, and how far below and above it they may
 * end. Each is a fraction over `scale`, in units of the next digit. */
typedef struct expansion {
    natural rest, margin_below, margin_above, scale;
    bool margins_inclusive;
} expansion;

static natural natural_of(uint64_t value)
{
    return (natural){{(uint32_t)value, (uint32_t)(value >> 32)}, 2};
}

static void multiply(natural *n, uint32_t factor)
{
    uint64_t carry = 0;
    for (int i = 0; i < n->used; i++) {
        carry += (uint64_t)n->limbs[i] * factor;
        n->limbs[i] = (uint32_t)carry;
        carry >>= 32;
    }
    if (carry)
        n->limbs[n->used++] = (uint32_t)carry;
}

static void multiply_by_power(natural *n, uint32_t base, int exponent)
{
    while (exponent > 0) {
        uint32_t factor = 1;
        for (; exponent > 0 && factor <= UINT32_MAX / base; exponent--)
            factor *= base;
        multiply(n, factor);
    }
}

/* `amount` is at most `n`. */
static void subtract(natural *n, const natural *amount)
{
    uint64_t borrow = 0;
    for (int i = 0; i < n->used; i++) {
        uint64_t difference = (uint64_t)n->limbs[i] - amount->limbs[i] - borrow;
        n->limbs[i] = (uint32_t)difference;
        borrow = difference >> 63;
    }
}

static int compare(const natural *a, const natural *b)
{
    for (int i = (a->used > b->used ? a->used : b->used) - 1; i >= 0; i--)
        if (a->limbs[i] != b->limbs[i])
            return a->limbs[i] < b->limbs[i] ? -1 : 1;
    return 0;
}

static void scale_by_power(expansion *e, uint32_t base, int exponent)
{
    if (exponent < 0) {
        multiply_by_power(&e->scale, base, -exponent);
        return;
    }
    multiply_by_power(&e->rest, base, exponent);
    multiply_by_power(&e->margin_below, base, exponent);
    multiply_by_power(&e->margin_above, base, exponent);
}

static expansion expansion_of(double magnitude, nde_float_format format)
{
    int exponent = ilogb(magnitude) + 1 - format.precision;
    if (exponent < format.min_exponent)
        exponent = format.min_exponent;
    uint64_t significand = (uint64_t)ldexp(magnitude, -exponent);

    /* Counted in quarters of the gap above, since at a power of two the gap below is half as wide. */
    bool narrow_below = significand == UINT64_C(1) << (format.precision - 1) && exponent > format.min_exponent;
    expansion e = {
        .rest = natural_of(4 * significand),
        .margin_below = natural_of(narrow_below ? 1 : 2),
        .margin_above = natural_of(2),
        .scale = natural_of(1),
        .margins_inclusive = significand % 2 == 0, /* a reader rounds ties to even */
    };
    scale_by_power(&e, 2, exponent - 2);
    return e;
}

/* Scales the value into [1, 10), and returns its decimal exponent. */
static int normalise(expansion *e, double magnitude)
{
    int exponent = (int)floor(log10(magnitude)) + 1; /* may be too high, but never too low */
    scale_by_power(e, 10, -exponent);
    for (; compare(&e->rest, &e->scale) < 0; exponent--)
        scale_by_power(e, 10, 1);
    return exponent;
}

static uint8_t take_digit(expansion *e)
{
    uint8_t digit = 0;
    for (; compare(&e->rest, &e->scale) >= 0; digit++)
        subtract(&e->rest, &e->scale);
    return digit;
}

static bool within(const expansion *e, const natural *distance, const natural *margin)
{
    int order = compare(distance, margin);
    return order < 0 || (order == 0 && e->margins_inclusive);
}

static void round_up(nde_decimal *d)
{
    while (d->count > 0 && d->digits[d->count - 1] == 9)
        d->count--;
    if (d->count > 0)
        d->digits[d->count - 1]++;
    else
        *d = (nde_decimal){.digits = {1}, .count = 1, .exponent = d->exponent + 1};
}

nde_decimal nde_shortest_decimal(double value, nde_float_format format, nde_digit_limits limits)
{
    if (value == 0)
        return (nde_decimal){.count = 1};
    expansion e = expansion_of(fabs(value), format);
    nde_decimal d = {.exponent = normalise(&e, fabs(value))};

    for (;; scale_by_power(&e, 10, 1)) {
        uint8_t digit = take_digit(&e);
        d.digits[d.count++] = digit;

        natural shortfall = e.scale;
        subtract(&shortfall, &e.rest);
        bool down_identifies = within(&e, &e.rest, &e.margin_below);
        bool up_identifies = within(&e, &shortfall, &e.margin_above);
        bool may_stop = (down_identifies || up_identifies) && d.count >= limits.min_digits;
        bool must_stop = d.count >= limits.max_digits || d.count - 1 - d.exponent >= limits.max_places;
        if (!may_stop && !must_stop)
            continue;

        int order = compare(&e.rest, &shortfall);
        bool up_is_nearer = order > 0 || (order == 0 && digit % 2 == 1);
        if (down_identifies == up_identifies ? up_is_nearer : up_identifies)
            round_up(&d);
        break;
    }
    while (d.count > 1 && d.digits[d.count - 1] == 0)
        d.count--;
    return d;
}

int nde_decimal_digit(const nde_decimal *decimal, int place)
{
    int index = decimal->exponent - place;
    return index >= 0 && index < decimal->count ? decimal->digits[index] : 0;
}
