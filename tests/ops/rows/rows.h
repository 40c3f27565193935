/* Cases of every operator, in the notation of support/notation.h. test_rows.c runs them. */
#ifndef TESTS_ROWS_H
#define TESTS_ROWS_H

#include "support/notation.h"

/* `want` is one of:
 *
 *     f32[1 2], i64[0 1]   the outputs, or for a write its target afterwards
 *     ~f32[0.333333333]    the same, within 4 ULP
 *     SHAPE: concat        the call is refused with that status, and the text is in the message
 *     later INDEX: 7       the call succeeds, and marks its output or target in that way
 */
typedef struct row {
    const char *call, *want;
} row;

/* Each ends with an empty row. */
extern const row by_name_rows[], creation_rows[], elementwise_rows[], indexing_rows[], joining_rows[], linalg_rows[],
    model_rows[], reduction_rows[], sorting_rows[], view_rows[], writing_rows[];

/* All the tables as one. NULL past the last. */
const row *row_at(int position);
int row_count(void);

/* As nde_invoke, but through the operator's own function if it has one. */
int32_t call_typed(nde_scope *s, const written_call *c, nde_array *const *x, nde_array **out);

#endif
