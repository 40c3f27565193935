#include "print/float_text.h"

#include "print/decimal.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_PLACES = 8, MIN_EXPONENT_WIDTH = 2 };

/* Notation is scientific below this magnitude, or where magnitudes differ by more than this ratio. */
static const double smallest_positional = 1e-4;
static const double widest_positional_ratio = 1000;

typedef struct float_traits {
    nde_float_format format;
    double element_scientific_from;
    double scalar_scientific_from;
} float_traits;

static float_traits traits_of(nde_dtype dtype)
{
    switch (dtype) {
    case NDE_BFLOAT16:
        return (float_traits){{8, -133}, 1e3, 1e3};
    case NDE_FLOAT16:
        return (float_traits){{11, -24}, 1e3, 1e3};
    case NDE_FLOAT32:
        return (float_traits){{24, -149}, 1e6, 1e6};
    default:
        return (float_traits){{53, -1074}, 1e8, 1e16};
    }
}

static int larger(int a, int b)
{
    return a > b ? a : b;
}

static void append(nde_word *word, const char *text)
{
    while (*text)
        word->text[word->length++] = *text++;
}

static void append_blanks(nde_word *word, int count)
{
    for (int i = 0; i < count; i++)
        append(word, " ");
}

static void append_digits(nde_word *word, const nde_decimal *d, int first_place, int count)
{
    for (int i = 0; i < count; i++)
        word->text[word->length++] = (char)('0' + nde_decimal_digit(d, first_place - i));
}

static void append_exponent(nde_word *word, int exponent, int width)
{
    append(word, exponent < 0 ? "e-" : "e+");
    for (int i = width - 1, rest = abs(exponent); i >= 0; i--, rest /= 10)
        word->text[word->length + i] = (char)('0' + rest % 10);
    word->length += width;
}

/* A finite value, divided at its point. */
typedef struct numeral {
    nde_decimal decimal;
    const char *sign;
    int unit_place; /* of the digit before the point */
    int whole_digits, fraction_digits, exponent_digits;
} numeral;

static numeral numeral_of(double value, nde_dtype dtype, bool scientific, nde_digit_limits limits)
{
    nde_decimal d = nde_shortest_decimal(value, traits_of(dtype).format, limits);
    int unit_place = scientific ? d.exponent : 0;
    return (numeral){
        .decimal = d,
        .sign = signbit(value) ? "-" : "",
        .unit_place = unit_place,
        .whole_digits = larger(d.exponent - unit_place + 1, 1),
        .fraction_digits = larger(d.count - 1 - (d.exponent - unit_place), 0),
        .exponent_digits = abs(d.exponent) >= 100 ? 3 : MIN_EXPONENT_WIDTH,
    };
}

static void append_whole(nde_word *word, const numeral *n)
{
    append(word, n->sign);
    append_digits(word, &n->decimal, n->unit_place + n->whole_digits - 1, n->whole_digits);
}

static void append_fraction(nde_word *word, const numeral *n, int digits)
{
    append(word, ".");
    append_digits(word, &n->decimal, n->unit_place - 1, digits);
}

static const char *non_finite_name(double value, bool shows_plus)
{
    const char *name = isnan(value) ? "+nan" : value < 0 ? "-inf" : "+inf";
    return name + (*name == '+' && !shows_plus);
}

static double round_to(double value, nde_float_format format)
{
    int exponent = 0;
    double fraction = frexp(value, &exponent);
    return ldexp(nearbyint(ldexp(fraction, format.precision)), exponent - format.precision);
}

static bool needs_scientific(const double *values, int64_t count, int64_t stride, float_traits traits)
{
    double least = INFINITY, greatest = 0;
    for (int64_t i = 0; i < count * stride; i += stride) {
        if (isfinite(values[i]) && values[i] != 0) {
            least = fmin(least, fabs(values[i]));
            greatest = fmax(greatest, fabs(values[i]));
        }
    }
    /* NumPy makes these comparisons in the array's own dtype. */
    return greatest >= traits.element_scientific_from || least < round_to(smallest_positional, traits.format) ||
           round_to(greatest / least, traits.format) > widest_positional_ratio;
}

static numeral element_numeral(double value, const nde_float_style *style, int min_digits)
{
    nde_digit_limits scientific = {min_digits, 1 + MAX_PLACES, INT_MAX};
    nde_digit_limits positional = {1, NDE_MAX_DIGITS, MAX_PLACES};
    numeral n = numeral_of(value, style->dtype, style->scientific, style->scientific ? scientific : positional);
    n.sign = style->shows_plus && !signbit(value) ? "+" : n.sign;
    return n;
}

static int width_of(const nde_float_style *style)
{
    int exponent = style->scientific ? (int)strlen("e+") + style->exponent_width : 0;
    return style->whole_width + 1 + style->fraction_width + exponent;
}

static nde_float_style style_for(const double *values, int64_t count, int64_t stride, nde_dtype dtype, bool shows_plus)
{
    nde_float_style style = {.dtype = dtype,
                             .scientific = needs_scientific(values, count, stride, traits_of(dtype)),
                             .shows_plus = shows_plus};
    int name_width = 0;
    for (int64_t i = 0; i < count * stride; i += stride) {
        if (!isfinite(values[i])) {
            name_width = larger(name_width, (int)strlen(non_finite_name(values[i], shows_plus)));
            continue;
        }
        numeral n = element_numeral(values[i], &style, 1);
        style.whole_width = larger(style.whole_width, (int)strlen(n.sign) + n.whole_digits);
        style.fraction_width = larger(style.fraction_width, n.fraction_digits);
        style.exponent_width = larger(style.exponent_width, n.exponent_digits);
    }
    style.whole_width += larger(name_width - width_of(&style), 0);
    return style;
}

nde_float_style nde_float_style_for(const double *values, int64_t count, nde_dtype dtype)
{
    return style_for(values, count, 1, dtype, false);
}

nde_word nde_float_element_word(double value, const nde_float_style *style)
{
    nde_word word = {.length = 0};
    if (!isfinite(value)) {
        append_blanks(&word, width_of(style) - (int)strlen(non_finite_name(value, style->shows_plus)));
        append(&word, non_finite_name(value, style->shows_plus));
        return word;
    }
    /* Scientific notation fills the width with further true digits; positional notation with blanks. */
    numeral n = element_numeral(value, style, 1 + style->fraction_width);
    append_blanks(&word, style->whole_width - (int)strlen(n.sign) - n.whole_digits);
    append_whole(&word, &n);
    if (style->scientific) {
        append_fraction(&word, &n, style->fraction_width);
        append_exponent(&word, n.decimal.exponent, style->exponent_width);
    } else {
        append_fraction(&word, &n, n.fraction_digits);
        append_blanks(&word, style->fraction_width - n.fraction_digits);
    }
    return word;
}

nde_word nde_float_scalar_word(double value, nde_dtype dtype)
{
    nde_word word = {.length = 0};
    if (!isfinite(value)) {
        append(&word, non_finite_name(value, false));
        return word;
    }
    bool scientific =
        value != 0 && (fabs(value) < smallest_positional || fabs(value) >= traits_of(dtype).scalar_scientific_from);
    numeral n = numeral_of(value, dtype, scientific, (nde_digit_limits){1, NDE_MAX_DIGITS, INT_MAX});
    append_whole(&word, &n);
    if (!scientific || n.fraction_digits > 0)
        append_fraction(&word, &n, larger(n.fraction_digits, 1));
    if (scientific)
        append_exponent(&word, n.decimal.exponent, n.exponent_digits);
    return word;
}

void nde_complex_styles_for(nde_float_style styles[2], const double *values, int64_t count, nde_dtype dtype)
{
    styles[0] = style_for(values, count, 2, dtype, false);
    styles[1] = style_for(values + 1, count, 2, dtype, true);
}

/* The j comes before any blanks that pad the imaginary part. */
nde_word nde_complex_element_word(const double parts[2], const nde_float_style styles[2])
{
    nde_word word = nde_float_element_word(parts[0], &styles[0]);
    append(&word, nde_float_element_word(parts[1], &styles[1]).text);
    int end = word.length;
    while (word.text[end - 1] == ' ')
        end--;
    append(&word, " ");
    word.text[end] = 'j';
    return word;
}

/* A whole number has no point. */
static void append_part(nde_word *word, double value, nde_dtype dtype)
{
    nde_word part = nde_float_scalar_word(value, dtype);
    if (strcmp(part.text + part.length - 2, ".0") == 0)
        part.text[part.length - 2] = '\0';
    append(word, part.text);
}

nde_word nde_complex_scalar_word(const double parts[2], nde_dtype dtype)
{
    nde_word word = {.length = 0};
    const bool shows_real = parts[0] != 0 || signbit(parts[0]);
    if (shows_real) {
        append(&word, "(");
        append_part(&word, parts[0], dtype);
        append(&word, isnan(parts[1]) || !signbit(parts[1]) ? "+" : "");
    }
    append_part(&word, parts[1], dtype);
    append(&word, shows_real ? "j)" : "j");
    return word;
}
