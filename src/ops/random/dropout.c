/* Dropout: a map, which fuses. No mask is kept, since the gradient is the same call on the upstream. */
#include "ops/elementwise/elementwise.h"
#include "ops/random/seeds.h"

#include <math.h>
#include <ndengine/ndengine.h>

typedef struct dropout_attributes {
    double rate;
} dropout_attributes;

static bool infer_dropout(nde_application *call)
{
    const double rate = ((const dropout_attributes *)call->attributes)->rate;
    if (!(rate >= 0 && rate <= 1))
        return nde_refuse(call, NDE_ERROR_ARGUMENT, "the rate is %g, not from 0 to 1", rate);
    if (!nde_is_float(call->inputs[0]->dtype))
        return nde_refuse(call, NDE_ERROR_DTYPE, "x is %s, not a float", nde_dtype_name(call->inputs[0]->dtype));
    return nde_check_seed(call, 1) && nde_infer_same(call);
}

/* Philox costs more than all the rest, so four elements share each of its words. */
enum { BITS = 16, AT_ONCE = 64 / BITS };

static nde_array *run_dropout(const nde_application *call)
{
    nde_scope *s = call->scope;
    const double rate = ((const dropout_attributes *)call->attributes)->rate;
    nde_array *x = call->inputs[0];
    if (rate == 1 || x->size == 0)
        return nde_constant_result(call, 0);
    if (rate == 0)
        return nde_copy(s, x);
    nde_array *words = nde_random_words(call, nde_key_of(call, 1, 0), nde_pieces(x->size, AT_ONCE));
    nde_array *result = words ? nde_new_result(call) : NULL;
    if (!result)
        return NULL;
    const nde_dtype wide = nde_without_halves(call->dtype);
    nde_job job;
    nde_program *program = &job.call.program;
    nde_begin_job(&job, call, &nde_map_primitive, call->shape, call->ndim);
    const nde_value_id y =
        nde_emit_with_number(program, NDE_STEP_MULTIPLY, nde_job_value(&job, x, wide), 1 / (1 - rate));
    const nde_value_id bits = nde_job_load(&job, words->storage, NDE_UINT16, 0, result->strides);
    const nde_value_id least = nde_emit_number(program, round(ldexp(rate, BITS)), NDE_UINT16);
    const nde_value_id is_kept = nde_emit_binary(program, NDE_STEP_LESS_EQUAL, least, bits);
    program->result =
        nde_emit_cast(program, nde_emit_where(program, is_kept, y, nde_emit_number(program, 0, wide)), call->dtype);
    nde_job_set_result(&job, result);
    nde_job_submit_or_defer(&job);
    return result;
}

static const nde_op dropout_op = {
    NDE_OPERATOR("dropout", 2, "x, seed", "x with a random share of zeros, and the rest scaled to keep the mean."),
    NDE_TAKES(dropout_attributes, NDE_OPTIONAL(dropout_attributes, rate, "rate", FLOAT, .real = 0.5)),
    .takes_weak = true, .infer = infer_dropout, .run = run_dropout};

nde_array *nde_dropout(nde_scope *s, nde_array *x, double rate, nde_array *seed)
{
    nde_array *fresh = x && !seed ? nde_random_seed(s, x) : NULL;
    nde_array *y = nde_apply(s, &dropout_op, (nde_array *[]){x, seed ? seed : fresh}, &(dropout_attributes){rate});
    if (fresh)
        nde_drop(s, fresh);
    return y;
}

const nde_op *const nde_dropout_ops[] = {&dropout_op, NULL};
