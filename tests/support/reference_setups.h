/* The engines and memory layouts on which an operator must agree with its reference. */
#ifndef TESTS_REFERENCE_SETUPS_H
#define TESTS_REFERENCE_SETUPS_H

#include "support/harness.h"

/* With a tiny grain, small arrays are fused, queued and split like large ones. */
enum { DEFAULT_ENGINE, SYNCHRONOUS_ENGINE, TINY_GRAIN_ENGINE, BASELINE_ISA_ENGINE };

/* How many of those, from the first, differ on the device under test. */
int engine_kinds(void);
const char *engine_kind_name(int kind);
nde_scope *open_scope_of_kind(int kind);

/* The emulated GPU is slow to compile a kernel, so there a case takes float32 and a quarter of the other dtypes.
 * Which quarter depends on the turn. */
bool skips_dtype(nde_dtype dtype, int turn);

enum { N_ISAS = 2 };
extern const char *const isa_names[N_ISAS];

/* NULL, after printing why, if the processor or NDE_ISA rules that instruction set out. */
nde_scope *open_scope_on_isa(const char *isa);

enum {
    ROW_MAJOR,
    COLUMN_MAJOR,
    LAST_TWO_SWAPPED, /* a batch of transposed matrices */
    REVERSED,         /* on every axis */
    EVERY_SECOND,     /* on the last axis */
    PADDED_ROWS,      /* with unit stride, but misaligned */
    N_LAYOUTS
};
extern const char *const layout_names[N_LAYOUTS];

/* A writable array with the values of x, in that layout. */
nde_array *with_layout(nde_scope *s, nde_array *x, int layout);

#endif
