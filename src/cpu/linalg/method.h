/* How each task is done, one matrix at a time. LAPACK's matrices are stored by columns. */
#ifndef NDE_CPU_LINALG_METHOD_H
#define NDE_CPU_LINALG_METHOD_H

#include "backend/primitives/linalg.h"
#include "cpu/linalg/lapack.h"
#include "cpu/runtime/cpu.h"

#include <complex.h>

/* The parts of a thread's working space. All but the last have elements of the matrices' dtype, or of its parts'. */
enum { NDE_MATRIX, NDE_SECOND, NDE_THIRD, NDE_WORK, NDE_REALS, NDE_INTEGERS, NDE_N_PARTS };

typedef struct nde_solver {
    const nde_cpu *cpu;
    const nde_routines *lapack; /* NULL if the task does not need it */
    const nde_matrix_task *task;
    int m, n, k, cols;
    int64_t size; /* of an element */
    bool is_complex, is_double;

    int64_t lengths[NDE_N_PARTS];
    int64_t stride; /* between the lines of NDE_MATRIX */
    int lwork;
    int threads; /* that one matrix may use; 0 if it is too small for any */

    /* For the matrix in hand. It is finite, and unless the method is our own, NDE_MATRIX has a copy of it. */
    char *parts[NDE_N_PARTS];
    const char *a, *b;
    char *results[NDE_MOST_MATRIX_RESULTS];
    nde_error *error;
} nde_solver;

/* In place of an outcome: the solver has an error. */
enum { NDE_STOPPED = -1 };

typedef struct nde_method {
    /* Sets the lengths that it needs. NDE_MATRIX has that of the matrix already. */
    void (*measure)(nde_solver *solver);
    int (*run)(const nde_solver *solver); /* returns the outcome */
    /* It runs on the engine's threads, and guards any call of LAPACK itself. */
    bool is_our_own;
} nde_method;

extern const nde_method nde_by_elimination, nde_by_reflections, nde_by_lu, nde_by_cholesky, nde_by_qr, nde_by_eigh,
    nde_by_eig, nde_by_svd, nde_by_lstsq;

/* From LU factors in NDE_MATRIX, and their row exchanges, counted from 1, in NDE_INTEGERS. */
void nde_store_determinant(const nde_solver *solver);

bool nde_are_finite(const nde_solver *solver, const char *elements, int64_t count);

/* From rows x cols with that leading stride, to cols x rows with another. */
void nde_transpose_matrix(const nde_solver *solver, char *to, int64_t to_stride, const char *from, int64_t from_stride,
                          int64_t rows, int64_t cols);

/* A result of rows x cols, from LAPACK's columns of `stride` elements. */
static inline void nde_store_columns(const nde_solver *solver, int result, const char *from, int64_t stride,
                                     int64_t rows, int64_t cols)
{
    nde_transpose_matrix(solver, solver->results[result], cols, from, stride, cols, rows);
}

static inline double nde_real_at(const nde_solver *solver, const void *reals, int64_t i)
{
    return solver->is_double ? ((const double *)reals)[i] : ((const float *)reals)[i];
}

static inline void nde_set_real(const nde_solver *solver, void *reals, int64_t i, double value)
{
    if (solver->is_double)
        ((double *)reals)[i] = value;
    else
        ((float *)reals)[i] = (float)value;
}

static inline double complex nde_element_at(const nde_solver *solver, const void *x, int64_t i)
{
    return solver->is_complex ? __builtin_complex(nde_real_at(solver, x, 2 * i), nde_real_at(solver, x, 2 * i + 1))
                              : nde_real_at(solver, x, i);
}

static inline void nde_set_element(const nde_solver *solver, void *x, int64_t i, double complex value)
{
    nde_set_real(solver, x, solver->is_complex ? 2 * i : i, creal(value));
    if (solver->is_complex)
        nde_set_real(solver, x, 2 * i + 1, cimag(value));
}

/* Given this for its length, a routine only writes the length that it wants into its working space. */
static const int nde_query = -1;

/* That length. A float32 may have rounded it down. */
static inline int64_t nde_queried_length(const nde_solver *solver, const void *answer)
{
    return (int64_t)(nde_real_at(solver, answer, 0) * (1 + 0x1p-22)) + 1;
}

#endif
