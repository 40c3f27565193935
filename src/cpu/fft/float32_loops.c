/* The loops of Fourier transforms in float32. */
#define REAL_BYTES 4
#define TABLE nde_fft32_loops
#include "cpu/fft/table.h"
