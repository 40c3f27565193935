#include "ops/random/seeds.h"

#include "ops/core/families.h"
#include "ops/core/shapes.h"

#include <ndengine/ndengine.h>
#include <sys/random.h>

bool nde_check_seed(const nde_application *call, int32_t position)
{
    const nde_array *seed = position < call->n_inputs ? call->inputs[position] : NULL;
    if (seed && !nde_is_integer(seed->dtype))
        return nde_refuse(call, NDE_ERROR_DTYPE, "the seed is %s, not an integer", nde_dtype_name(seed->dtype));
    return !seed || seed->ndim == 0 ||
           nde_refuse(call, NDE_ERROR_SHAPE, "the seed has shape %s, not one number of rank 0", NDE_SHAPE_TEXT(seed));
}

nde_array *nde_key_of(const nde_application *call, int32_t position, uint64_t offset)
{
    nde_scope *s = call->scope;
    nde_array *seed = position < call->n_inputs ? call->inputs[position] : NULL;
    if (!seed || nde_is_weak(seed))
        return nde_int(s, (int64_t)(offset + (seed ? seed->value.uint64 : 0)));
    /* Stored, since the vector loop needs a key that is one element. */
    seed = offset ? nde_add(s, nde_in_dtype(s, seed, NDE_INT64), nde_int(s, (int64_t)offset)) : seed;
    return nde_in_dtype(s, seed, NDE_UINT64);
}

void nde_job_counter_and_key(nde_job *job, const nde_array *result, const nde_array *key, nde_value_id *values)
{
    nde_program *program = &job->call.program;
    values[0] = nde_emit_cast(program, nde_job_load(job, NULL, NDE_INT64, 0, result->strides), NDE_UINT64);
    values[1] =
        nde_is_weak(key) ? nde_emit_constant(program, key->value, NDE_UINT64) : nde_job_value(job, key, NDE_UINT64);
}

nde_array *nde_random_words(const nde_application *call, const nde_array *key, int64_t count)
{
    nde_array *words = key ? nde_array_new(call->scope, call->op->name, call->device, NDE_UINT64, &count, 1) : NULL;
    if (!words)
        return NULL;
    nde_job job;
    nde_value_id in[2];
    nde_begin_job(&job, call, &nde_map_primitive, &count, 1);
    nde_job_counter_and_key(&job, words, key, in);
    job.call.program.result = nde_emit_binary(&job.call.program, NDE_STEP_PHILOX, in[0], in[1]);
    nde_job_set_result(&job, words);
    nde_job_submit(&job);
    return words;
}

static bool infer_seed(nde_application *call)
{
    call->dtype = NDE_INT64;
    call->ndim = 0;
    return true;
}

static nde_array *run_seed(const nde_application *call)
{
    int64_t seed;
    if (getentropy(&seed, sizeof seed) == 0)
        return nde_full(call->scope, nde_int(call->scope, seed), NDE_INT64, NDE_SCALAR);
    nde_refuse(call, NDE_ERROR_IO, "the system gave no random seed");
    return NULL;
}

const nde_op nde_random_seed_op = {
    NDE_OPERATOR("random_seed", 0, "[like]", "A seed from the system's entropy, new on each call or run."),
    .n_optional = 1, .takes_weak = true, .infer = infer_seed, .run = run_seed};

nde_array *nde_random_seed(nde_scope *s, nde_array *like)
{
    return nde_apply_to(s, &nde_random_seed_op, &like, like != NULL, NULL);
}

const nde_op *const nde_seed_ops[] = {&nde_random_seed_op, NULL};
