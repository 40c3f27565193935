/* The 8-bit product for AVX-512 VNNI. The build gives this file its own flags. */
#include "cpu/quantized/loops.h"

#ifdef __AVX512VNNI__
#include <immintrin.h>

#define ADD_QUADS(sums, levels, weights)                                                                               \
    ((sums) = (nde_quads)_mm512_dpbusd_epi32((__m512i)(sums), (__m512i)(levels), (__m512i)(weights)))
#include "cpu/quantized/wide_band.h"

const nde_level_band_loop nde_wide_level_band = multiply_wide_band;
#else
const nde_level_band_loop nde_wide_level_band = NULL;
#endif
