/* The loops of Fourier transforms in float64. */
#define REAL_BYTES 8
#define TABLE nde_fft64_loops
#include "cpu/fft/table.h"
