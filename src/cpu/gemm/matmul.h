/* The plan of a matmul, shared by the files that make it and follow it. */
#ifndef NDE_CPU_GEMM_MATMUL_H
#define NDE_CPU_GEMM_MATMUL_H

#include "backend/primitives/matmul.h"
#include "cpu/gemm/gemm.h"

typedef struct nde_matmul_plan {
    nde_cpu *cpu;
    const nde_call *call;
    /* Unless the matrices are tiny, its batch ends with the blocks of the inner axis, the rows and the columns. */
    nde_product product;
    enum { NDE_AS_TINY, NDE_BY_KERNEL, NDE_BY_DOTS, NDE_AS_VECTOR, NDE_BY_THREADED_BLAS } method;
    int64_t block_rows, block_cols, block_depth, panel_cost;
    int64_t space_bytes; /* for a panel to pack into */
    nde_room partials;   /* a result for each block of the inner axis, if that is divided; the caller gives it back */
    nde_room left_rows;  /* a copy by rows of a left side that lies by columns, if that pays; given back likewise */
    nde_panel left_source;
    char *out;      /* those, or the result */
    int leading[3]; /* for BLAS, by view */
    bool by_columns[3];
} nde_matmul_plan;

void nde_plan_matmul(nde_matmul_plan *plan, nde_cpu *cpu, const nde_call *call);

#endif
