/* The folds that find the position of an extreme. */
#ifndef NDE_CPU_REDUCE_CANDIDATES_H
#define NDE_CPU_REDUCE_CANDIDATES_H

#include "cpu/reduce/extremes.h"
#include "cpu/reduce/loops.h"

#include <string.h>

enum { CANDIDATES_AT_ONCE = 128 };

/* Loses every tie, and still has room to be shifted. */
#define NO_POSITION (INT64_MAX / 2)

#define FOLD_POSITIONS(name, extreme, dtype, T, beats, identity)                                                       \
    NDE_INLINE void name##_offer(nde_candidate *best, T value, int64_t position)                                       \
    {                                                                                                                  \
        T held = best->value.dtype;                                                                                    \
        bool wins = (int)beats(value, held) | ((int)!beats(held, value) & (position < best->position));                \
        best->value.dtype = wins ? value : held;                                                                       \
        best->position = wins ? position : best->position;                                                             \
    }                                                                                                                  \
    static void name##_start(void *best, int64_t count)                                                                \
    {                                                                                                                  \
        NDE_ROLLED for (int64_t i = 0; i < count; i++)((nde_candidate *)best)[i] =                                     \
            (nde_candidate){.value.dtype = identity, .position = NO_POSITION};                                         \
    }                                                                                                                  \
    static void name##_columns(void *best, const void *x, int64_t rows, int64_t cols, int64_t stride, int64_t first,   \
                               int64_t step, NDE_UNUSED bool is_far)                                                   \
    {                                                                                                                  \
        for (int64_t start = 0; start < cols; start += CANDIDATES_AT_ONCE) {                                           \
            const T *group = (const T *)x + start;                                                                     \
            int64_t count = nde_lesser(cols - start, CANDIDATES_AT_ONCE);                                              \
            T values[CANDIDATES_AT_ONCE];                                                                              \
            int32_t found_in[CANDIDATES_AT_ONCE] = {0};                                                                \
            memcpy(values, group, (size_t)count * sizeof(T));                                                          \
            for (int32_t row = 1; row < rows; row++) {                                                                 \
                NDE_ROLLED for (int64_t i = 0; i < count; i++)                                                         \
                {                                                                                                      \
                    T value = group[row * stride + i], held = values[i];                                               \
                    int32_t wins = -(int32_t)beats(value, held);                                                       \
                    values[i] = nde_##extreme(value, held);                                                            \
                    found_in[i] = (row & wins) | (found_in[i] & ~wins);                                                \
                }                                                                                                      \
            }                                                                                                          \
            NDE_ROLLED for (int64_t i = 0; i < count; i++)                                                             \
                name##_offer((nde_candidate *)best + start + i, values[i], first + found_in[i] * step);                \
        }                                                                                                              \
    }                                                                                                                  \
    static void name##_merge(void *best, const void *others, int64_t count, int64_t shift)                             \
    {                                                                                                                  \
        const nde_candidate *other = others;                                                                           \
        NDE_ROLLED for (int64_t i = 0; i < count; i++)                                                                 \
            name##_offer((nde_candidate *)best + i, other[i].value.dtype, other[i].position + shift);                  \
    }

/* The extreme comes from the fast loop for it. Then the row, by now in cache, is searched for its first match. */
#define FIND_IN_ROWS(name, extreme_rows, first_extreme, dtype, T, beats)                                               \
    static void name##_rows(void *best, const void *x, int64_t rows, int64_t cols, int64_t stride)                     \
    {                                                                                                                  \
        for (int64_t row = 0; row < rows; row++) {                                                                     \
            const T *line = (const T *)x + row * stride;                                                               \
            const int64_t at = first_extreme(line, cols);                                                              \
            if (at >= 0) {                                                                                             \
                ((nde_candidate *)best)[row] = (nde_candidate){.value.dtype = line[at], .position = at};               \
                continue;                                                                                              \
            }                                                                                                          \
            T extreme;                                                                                                 \
            extreme_rows(&extreme, line, 1, cols, 0);                                                                  \
            int32_t first = INT32_MAX;                                                                                 \
            NDE_ROLLED for (int32_t i = 0; i < (int32_t)cols; i++)                                                     \
            {                                                                                                          \
                int32_t found = i | (-(int32_t)beats(extreme, line[i]) & INT32_MAX);                                   \
                first = found < first ? found : first;                                                                 \
            }                                                                                                          \
            ((nde_candidate *)best)[row] = (nde_candidate){.value.dtype = extreme, .position = first};                 \
        }                                                                                                              \
    }

static void finish_candidates(void *accumulators, int64_t count, NDE_UNUSED double divisor)
{
    NDE_ROLLED for (int64_t i = 0; i < count; i++)
    {
        int64_t position = ((const nde_candidate *)accumulators)[i].position;
        memcpy((int64_t *)accumulators + i, &position, sizeof position);
    }
}

#endif
