/* Drawing a class from logits, by inverting the cumulative distribution: one random number for each draw. */
#include "ops/core/families.h"
#include "ops/core/promote.h"
#include "ops/core/shapes.h"
#include "ops/index/gather_scatter.h"
#include "ops/random/seeds.h"

#include <ndengine/ndengine.h>

typedef struct categorical_attributes {
    int64_t seed;
} categorical_attributes;

static bool infer_categorical(nde_application *call)
{
    const nde_array *logits = call->inputs[0];
    if (logits->ndim == 0 || logits->shape[logits->ndim - 1] == 0)
        return nde_refuse(call, NDE_ERROR_SHAPE, "logits of shape %s have no classes", NDE_SHAPE_TEXT(logits));
    call->dtype = NDE_INT64;
    call->operand_dtype = nde_without_halves(nde_float_for(logits->dtype));
    nde_set_shape(call, logits->shape, logits->ndim - 1);
    return nde_check_seed(call, 1);
}

static nde_array *run_categorical(const nde_application *call)
{
    const categorical_attributes *given = call->attributes;
    nde_scope *s = call->scope;
    if (call->inputs[0]->size == 0)
        return nde_constant_result(call, 0);
    nde_array *zero = nde_int(s, 0);
    nde_array *shares = nde_softmax(s, nde_in_dtype(s, call->inputs[0], call->operand_dtype), -1);
    nde_array *ends = nde_cumulative_sum(s, nde_in_dtype(s, shares, NDE_FLOAT64), -1, false);
    /* A parallel scan may round upward at a class that has no share. */
    ends = nde_where(s, nde_greater(s, shares, zero), ends, zero);
    nde_array *total = nde_max(s, ends, NDE_AXES(-1), false);
    nde_array *fraction = nde_random_uniform_from(s, nde_key_of(call, 1, (uint64_t)given->seed), 0, 1, NDE_FLOAT64,
                                                  call->shape, call->ndim);
    nde_array *point = nde_expand_dims(s, nde_multiply(s, fraction, total), NDE_AXES(-1));
    nde_array *drawn = nde_argmax(s, nde_greater(s, ends, point), NDE_AXES(-1), false);
    return nde_unless(call, drawn, nde_equal(s, total, zero), NDE_ERROR_ARGUMENT,
                      "a row of logits has a NaN or +infinity, or nothing but -infinity");
}

static const nde_op random_categorical_op = {
    NDE_OPERATOR("random_categorical", 1, "logits, [seed]",
                 "A position on the last axis, drawn by the softmax of logits."),
    NDE_TAKES(categorical_attributes, NDE_REQUIRED(categorical_attributes, seed, "seed", INT)), .n_optional = 1,
    .infer = infer_categorical, .run = run_categorical};

nde_array *nde_random_categorical(nde_scope *s, uint64_t seed, nde_array *logits)
{
    return nde_apply(s, &random_categorical_op, &logits, &(categorical_attributes){.seed = (int64_t)seed});
}

nde_array *nde_random_categorical_from(nde_scope *s, nde_array *seed, nde_array *logits)
{
    return nde_apply_to(s, &random_categorical_op, (nde_array *[]){logits, seed}, 2, &(categorical_attributes){0});
}

const nde_op *const nde_categorical_ops[] = {&random_categorical_op, NULL};
