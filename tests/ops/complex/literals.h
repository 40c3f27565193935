/* C's complex numbers. glibc gives CMPLX to gcc alone. */
#ifndef TESTS_COMPLEX_LITERALS_H
#define TESTS_COMPLEX_LITERALS_H

#include <complex.h>

#ifndef CMPLX
#define CMPLX(x, y) __builtin_complex((double)(x), (double)(y))
#define CMPLXL(x, y) __builtin_complex((long double)(x), (long double)(y))
#endif

#endif
