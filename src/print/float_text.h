/* Floats spelled as NumPy spells them. bfloat16, which NumPy lacks, follows the rules of float16.
 * Values arrive widened to double; their dtype decides how many digits they need. */
#ifndef NDE_PRINT_FLOAT_TEXT_H
#define NDE_PRINT_FLOAT_TEXT_H

#include <ndengine/types.h>

/* One element as text. The longest is a complex one, of two parts like -2.2250738585072014e-308. */
typedef struct nde_word {
    char text[56];
    int length;
} nde_word;

/* What the elements of one array share, so that their points line up. */
typedef struct nde_float_style {
    nde_dtype dtype;
    bool scientific;
    bool shows_plus;
    int whole_width; /* with the sign */
    int fraction_width;
    int exponent_width;
} nde_float_style;

nde_float_style nde_float_style_for(const double *values, int64_t count, nde_dtype dtype);

/* One of the values that the style was made for, with at most 8 places. All come out equally long. */
nde_word nde_float_element_word(double value, const nde_float_style *style);

/* A value on its own, with every digit that it needs. */
nde_word nde_float_scalar_word(double value, nde_dtype dtype);

/* The same three for complex numbers, which come as pairs of values. The dtype is that of the parts. */
void nde_complex_styles_for(nde_float_style styles[2], const double *values, int64_t count, nde_dtype dtype);
nde_word nde_complex_element_word(const double parts[2], const nde_float_style styles[2]);
nde_word nde_complex_scalar_word(const double parts[2], nde_dtype dtype);

#endif
