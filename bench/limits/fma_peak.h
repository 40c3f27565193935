/* The cores' peak for float32 products: fused multiply-adds on registers alone, in AVX2's width or the baseline's. */
#ifndef BENCH_FMA_PEAK_H
#define BENCH_FMA_PEAK_H

#define FMA_PEAK_FLAG "--fma-peak"

/* Prints the GFLOP/s of one round, over all the threads. */
int fma_peak_main(int threads);

#endif
