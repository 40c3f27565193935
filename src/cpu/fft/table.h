/* The table of one precision's loops. The includer defines REAL_BYTES and TABLE. */
#ifndef NDE_CPU_FFT_TABLE_H
#define NDE_CPU_FFT_TABLE_H

#include "cpu/fft/butterflies.h"
#include "cpu/fft/mirror.h"
#include "cpu/fft/moves.h"

const nde_fft_loops NDE_FOR_THIS_ISA(TABLE) = {
    .lanes = LANES,
    .real_bytes = sizeof(real),
    .point_bytes = sizeof(point),
    .pass = run_pass,
    .place = place,
    .filter = filter,
    .add = add_points,
    .load_rows = load_rows,
    .store_rows = store_rows,
    .load_columns = load_columns,
    .store_columns = store_columns,
    .turn = turn,
    .mirror_block = mirror_block,
    .mirror_line = mirror_line,
    .reflect = reflect,
};

#endif
