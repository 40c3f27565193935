/* Arrays and calls as text, so that a case of any operator fits on a line of a table.
 *
 *     f32[[1 2] [3 nan]]   a matrix; the dtypes are b, i8 to i64, u8 to u64, f16, bf16, f32 and f64
 *     i64<>[7]             rank 0
 *     f32<0 3>[]           any shape, before its elements in row-major order
 *     2   0.5   true       weak scalars
 *
 *     sort(f32[2 1], axis=0, descending=true)
 *     @sum(f32[2 1], dtype=f64)           a call that only nde_invoke can make
 *
 * An attribute is an integer, none, a float, true, false, a dtype, a list (0 -1), all (axes), or an index
 * {1 ::2 new ... by}, in which each "by" stands for one of the last inputs.
 */
#ifndef TESTS_NOTATION_H
#define TESTS_NOTATION_H

#include "support/values.h"

enum { MAX_OPERANDS = 6, MAX_ATTRIBUTES = 6, MAX_LIST = 40, MAX_WORD = 40 };

typedef struct operand {
    values values;
    bool weak;
} operand;

/* Its attributes point into it, so it must stay where it was parsed. */
typedef struct written_call {
    char name[MAX_WORD];
    bool by_name_only;
    int32_t n_inputs, n_attributes;
    operand inputs[MAX_OPERANDS];
    nde_attribute attributes[MAX_ATTRIBUTES];
    char attribute_names[MAX_ATTRIBUTES][MAX_WORD];
    int64_t lists[MAX_ATTRIBUTES][MAX_LIST];
} written_call;

void parse_call(const char *text, written_call *call);

/* Arrays with commas between them. Returns their number. */
int32_t parse_operands(const char *text, operand *operands);
void free_operands(operand *operands, int32_t count);

nde_array *operand_array(nde_scope *s, const operand *x);

/* One array, and the check that `got` is exactly that. */
nde_array *written(nde_scope *s, const char *text);
#define expect_written(s, got, text) expect_named_written(s, #got, got, text)
void expect_named_written(nde_scope *s, const char *name, nde_array *got, const char *text);

#endif
