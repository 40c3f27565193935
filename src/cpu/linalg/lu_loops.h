/* The parts of elimination that are too narrow for a matrix product. Matrices are rows, `stride` elements apart. */
#ifndef NDE_CPU_LINALG_LU_LOOPS_H
#define NDE_CPU_LINALG_LU_LOOPS_H

#include "cpu/simd/loops.h"

typedef struct nde_lu_loops {
    struct nde_typed_lu_loops {
        /* The row of the largest among `rows` elements of a column. */
        int64_t (*find_pivot)(const void *column, int64_t stride, int64_t rows);
        /* Clears the column under a pivot, in `cols` columns from it, and leaves the negated multipliers there.
         * Returns the next column's pivot, counted from the row below. */
        int64_t (*eliminate)(void *pivot, int64_t stride, int64_t rows, int64_t cols);
        /* Substitution in x, of rows x cols: with the negated multipliers, and with the upper triangle. The second
         * gives the negated solution. */
        void (*forward)(const void *lower, void *x, int64_t stride, int64_t rows, int64_t cols);
        void (*backward)(const void *upper, void *x, int64_t stride, int64_t rows, int64_t cols);
        void (*swap)(void *a, void *b, int64_t count);
        void (*negate)(void *to, const void *from, int64_t count);
    } of[2]; /* float32 and float64 */
} nde_lu_loops;

NDE_DECLARE_LOOPS(nde_lu_loops, nde_lu_loops);

#endif
