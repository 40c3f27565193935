/* What each dtype can hold, and how a value passes from one to another, worked out without the library. */
#ifndef TESTS_REFERENCE_NUMBERS_H
#define TESTS_REFERENCE_NUMBERS_H

#include <float.h>
#include <math.h>
#include <ndengine/types.h>

/* Holds every value of every dtype exactly. */
typedef long double number;
_Static_assert(LDBL_MANT_DIG >= 64, "long double must hold any 64-bit integer");

/* The dtypes are numbered from 0 without gaps, so a loop test can count through them. */
/* The references know the real dtypes. The complex ones follow those, and have tests of their own. */
enum { N_DTYPES = 13, NO_DTYPE = -1, UNKNOWN_DTYPE = 15 };

bool is_float(nde_dtype dtype);
bool is_signed(nde_dtype dtype);   /* of the integers */
bool is_unsigned(nde_dtype dtype); /* the same; bool is neither */

/* The ends of the finite range. */
number lowest_of(nde_dtype dtype);
number highest_of(nde_dtype dtype);

/* The gap between the floats around x. */
number ulp_at(nde_dtype dtype, number x);

/* NumPy 2's result_type. */
nde_dtype promoted_dtype(nde_dtype a, nde_dtype b);

/* An integer modulo 2^64, and back into an integer dtype or bool. */
uint64_t integer_bits(number x);
number wrapped_to(nde_dtype dtype, uint64_t bits);

/* To the nearest value of a float dtype, ties to even. */
number rounded_to(nde_dtype dtype, number x);

/* As nde_astype is documented to. */
number cast_number(number x, nde_dtype from, nde_dtype to);

/* Element i of a host buffer. A stored value must be one of the dtype's. */
number load_number(nde_dtype dtype, const void *buffer, int64_t i);
void store_number(nde_dtype dtype, void *buffer, int64_t i, number x);

#endif
