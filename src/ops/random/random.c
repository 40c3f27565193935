/* Random arrays: map programs over a counter, so they fuse like any other. */
#include "base/float_mode.h"
#include "ops/core/families.h"
#include "ops/core/promote.h"
#include "ops/core/shapes.h"
#include "ops/elementwise/elementwise.h"
#include "ops/random/seeds.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <ndengine/ndengine.h>

typedef struct uniform_attributes {
    int64_t seed;
    double low;
    double high;
    const int64_t *shape;
    int32_t ndim;
    nde_dtype dtype;
} uniform_attributes;

typedef struct normal_attributes {
    int64_t seed;
    double mean;
    double stddev;
    const int64_t *shape;
    int32_t ndim;
    nde_dtype dtype;
} normal_attributes;

typedef struct integers_attributes {
    int64_t seed;
    nde_scalar low;
    nde_scalar high;
    const int64_t *shape;
    int32_t ndim;
    nde_dtype dtype;
    bool endpoint;
} integers_attributes;

typedef struct permutation_attributes {
    int64_t seed;
    int64_t n;
} permutation_attributes;

static nde_value_id emit_word(nde_program *program, nde_step_kind kind, nde_value_id x, uint64_t word)
{
    return nde_emit_binary(program, kind, x, nde_emit_constant(program, (nde_scalar){word}, NDE_UINT64));
}

static uint64_t seed_of(const nde_application *call)
{
    return (uint64_t)nde_get_attribute(call->attributes, &call->op->attributes[0]).integer;
}

/* `in` has the counter and the key. */
static nde_value_id emit_bits(nde_program *program, const nde_value_id *in)
{
    return nde_emit_binary(program, NDE_STEP_PHILOX, in[0], in[1]);
}

/* For an element that needs 128: from a counter that no element has. */
static nde_value_id emit_more_bits(nde_program *program, const nde_value_id *in)
{
    return emit_bits(program, (nde_value_id[]){emit_word(program, NDE_STEP_BIT_OR, in[0], UINT64_C(1) << 63), in[1]});
}

/* The low bits, as a signed integer of the float's width, in that float. */
static nde_value_id emit_signed(nde_program *program, nde_value_id bits, nde_dtype dtype)
{
    return nde_emit_cast(program, nde_emit_cast(program, bits, dtype == NDE_FLOAT32 ? NDE_INT32 : NDE_INT64), dtype);
}

static nde_array *run_random(const nde_application *call)
{
    nde_array *key = nde_key_of(call, 0, seed_of(call)), *result = key ? nde_new_result(call) : NULL;
    if (!result)
        return NULL;
    nde_job job;
    nde_program *program = &job.call.program;
    nde_begin_job(&job, call, &nde_map_primitive, call->shape, call->ndim);
    nde_value_id in[2];
    nde_job_counter_and_key(&job, result, key, in);
    program->result = nde_emit_cast(program, call->op->emit(call, program, in), call->dtype);
    nde_job_set_result(&job, result);
    nde_job_submit_or_defer(&job);
    return result;
}

static bool infer_floats(nde_application *call)
{
    if (!nde_check_seed(call, 0) || !nde_infer_given(call))
        return false;
    call->operand_dtype = nde_without_halves(call->dtype);
    return nde_is_float(call->dtype) ||
           nde_refuse(call, NDE_ERROR_DTYPE, "%s is not a float dtype", nde_dtype_name(call->dtype));
}

/* ---- uniform ---- */

static double rounded(double x, nde_dtype dtype)
{
    return nde_cast_scalar(nde_cast_scalar((nde_scalar){.float64 = x}, NDE_FLOAT64, dtype), dtype, NDE_FLOAT64).float64;
}

/* Through volatile, so that the arithmetic stays between the changes of mode. */
static double width_of(const nde_application *call)
{
    const uniform_attributes *given = call->attributes;
    nde_float_mode mode = nde_float_mode_enter();
    volatile double width = given->high;
    width = width - given->low;
    nde_float_mode_leave(mode);
    return width;
}

static bool infer_uniform(nde_application *call)
{
    const uniform_attributes *given = call->attributes;
    double low = given->low, high = given->high;
    if (!infer_floats(call))
        return false;
    return (low <= high && isfinite(rounded(low, call->dtype)) && isfinite(rounded(high, call->dtype)) &&
            isfinite(rounded(width_of(call), call->operand_dtype))) ||
           nde_refuse(call, NDE_ERROR_ARGUMENT, "from %g to %g is not a finite range of %s", low, high,
                      nde_dtype_name(call->dtype));
}

/* The greatest float of the dtype that is less than `high` when that is rounded to it. */
static nde_scalar just_below(double high, nde_dtype dtype)
{
    nde_scalar limit = nde_cast_scalar((nde_scalar){.float64 = high}, NDE_FLOAT64, dtype);
    uint64_t sign = UINT64_C(1) << (8 * nde_itemsize(dtype) - 1);
    return (nde_scalar){limit.bits == 0 || (limit.bits & sign) ? (limit.bits | sign) + 1 : limit.bits - 1};
}

static nde_value_id emit_uniform(const nde_application *call, nde_program *program, const nde_value_id *in)
{
    const uniform_attributes *given = call->attributes;
    const double low = given->low, high = given->high;
    const int digits = call->operand_dtype == NDE_FLOAT32 ? FLT_MANT_DIG : DBL_MANT_DIG;
    nde_value_id top = emit_word(program, NDE_STEP_SHIFT_RIGHT, emit_bits(program, in), (uint64_t)(64 - digits));
    nde_value_id value = nde_emit_with_number(program, NDE_STEP_MULTIPLY,
                                              emit_signed(program, top, call->operand_dtype), ldexp(1, -digits));
    if (low == 0 && high == 1 && !nde_is_half(call->dtype))
        return value;
    value = nde_emit_with_number(program, NDE_STEP_ADD,
                                 nde_emit_with_number(program, NDE_STEP_MULTIPLY, value, width_of(call)), low);
    value = nde_emit_cast(program, value, call->dtype);
    /* Rounding can reach the upper bound. */
    bool has_room = rounded(low, call->dtype) < rounded(high, call->dtype);
    return has_room ? nde_emit_binary(program, NDE_STEP_MINIMUM, value,
                                      nde_emit_constant(program, just_below(high, call->dtype), call->dtype))
                    : value;
}

static const nde_op random_uniform_op = {
    NDE_OPERATOR("random_uniform", 0, "[seed]", "Floats drawn evenly from low up to but without high."),
    NDE_TAKES(uniform_attributes, NDE_REQUIRED(uniform_attributes, seed, "seed", INT),
              NDE_OPTIONAL(uniform_attributes, low, "low", FLOAT, .real = 0),
              NDE_OPTIONAL(uniform_attributes, high, "high", FLOAT, .real = 1),
              NDE_A_DTYPE(uniform_attributes, NDE_FLOAT64), NDE_A_SHAPE(uniform_attributes)),
    .n_optional = 1,
    .infer = infer_uniform,
    .run = run_random,
    .emit = emit_uniform};

nde_array *nde_random_uniform(nde_scope *s, uint64_t seed, double low, double high, nde_dtype dtype,
                              const int64_t *shape, int32_t ndim)
{
    return nde_apply(
        s, &random_uniform_op, NULL,
        &(uniform_attributes){
            .seed = (int64_t)seed, .low = low, .high = high, .dtype = dtype, .shape = shape, .ndim = ndim});
}

nde_array *nde_random_uniform_from(nde_scope *s, nde_array *seed, double low, double high, nde_dtype dtype,
                                   const int64_t *shape, int32_t ndim)
{
    return nde_apply_to(s, &random_uniform_op, &seed, 1, &(uniform_attributes){0, low, high, shape, ndim, dtype});
}

/* ---- normal ---- */

static bool infer_normal(nde_application *call)
{
    const normal_attributes *given = call->attributes;
    double mean = given->mean, stddev = given->stddev;
    if (!isfinite(mean) || !isfinite(stddev) || stddev < 0)
        return nde_refuse(call, NDE_ERROR_ARGUMENT, "mean %g and stddev %g must be finite, and stddev not negative",
                          mean, stddev);
    return infer_floats(call);
}

static nde_value_id emit_normal(const nde_application *call, nde_program *program, const nde_value_id *in)
{
    const normal_attributes *given = call->attributes;
    const nde_dtype dtype = call->operand_dtype;
    const int width = 8 * (int)nde_itemsize(dtype);
    nde_value_id bits = emit_bits(program, in);
    nde_value_id top =
        emit_signed(program, emit_word(program, NDE_STEP_SHIFT_RIGHT, bits, (uint64_t)(65 - width)), dtype);
    nde_value_id radial = nde_emit_with_number(
        program, NDE_STEP_MULTIPLY, nde_emit_with_number(program, NDE_STEP_ADD, top, 0.5), ldexp(1, 1 - width));
    nde_value_id rest = emit_signed(program, dtype == NDE_FLOAT32 ? bits : emit_more_bits(program, in), dtype);
    nde_value_id value = nde_emit_binary(program, NDE_STEP_BOX_MULLER, radial,
                                         nde_emit_with_number(program, NDE_STEP_MULTIPLY, rest, ldexp(1, -width)));
    value = nde_emit_with_number(program, NDE_STEP_MULTIPLY, value, given->stddev);
    return nde_emit_with_number(program, NDE_STEP_ADD, value, given->mean);
}

static const nde_op random_normal_op = {
    NDE_OPERATOR("random_normal", 0, "[seed]", "Floats drawn from a normal distribution."),
    NDE_TAKES(normal_attributes, NDE_REQUIRED(normal_attributes, seed, "seed", INT),
              NDE_OPTIONAL(normal_attributes, mean, "mean", FLOAT, .real = 0),
              NDE_OPTIONAL(normal_attributes, stddev, "stddev", FLOAT, .real = 1),
              NDE_A_DTYPE(normal_attributes, NDE_FLOAT64), NDE_A_SHAPE(normal_attributes)),
    .n_optional = 1,
    .infer = infer_normal,
    .run = run_random,
    .emit = emit_normal};

nde_array *nde_random_normal(nde_scope *s, uint64_t seed, double mean, double stddev, nde_dtype dtype,
                             const int64_t *shape, int32_t ndim)
{
    return nde_apply(
        s, &random_normal_op, NULL,
        &(normal_attributes){
            .seed = (int64_t)seed, .mean = mean, .stddev = stddev, .dtype = dtype, .shape = shape, .ndim = ndim});
}

nde_array *nde_random_normal_from(nde_scope *s, nde_array *seed, double mean, double stddev, nde_dtype dtype,
                                  const int64_t *shape, int32_t ndim)
{
    return nde_apply_to(s, &random_normal_op, &seed, 1, &(normal_attributes){0, mean, stddev, shape, ndim, dtype});
}

/* ---- integers and permutation ---- */

static bool infer_integers(nde_application *call)
{
    const integers_attributes *given = call->attributes;
    const nde_scalar low = given->low, high = given->high;
    if (!nde_check_seed(call, 0) || !nde_infer_given(call))
        return false;
    if (given->endpoint)
        return nde_check_bounds_fit(call, low, high) &&
               ((call->dtype == NDE_UINT64 ? low.uint64 <= high.uint64 : low.int64 <= high.int64) ||
                nde_refuse(call, NDE_ERROR_ARGUMENT, "the lowest integer is above the highest"));
    if (low.int64 >= high.int64)
        return nde_refuse(call, NDE_ERROR_ARGUMENT, "no integer lies from %" PRId64 " up to but without %" PRId64,
                          low.int64, high.int64);
    if (call->dtype == NDE_UINT64 && low.int64 < 0)
        return nde_refuse(call, NDE_ERROR_DTYPE, "uint64 is not an integer dtype that holds %" PRId64, low.int64);
    return nde_check_bounds_fit(call, low, (nde_scalar){.int64 = high.int64 - 1});
}

/* The bits, as a fraction, times the range. A wide range takes 128 of them, so that no value is favoured by more
 * than 2^-32 of its share. */
static nde_value_id emit_integers(const nde_application *call, nde_program *program, const nde_value_id *in)
{
    const integers_attributes *given = call->attributes;
    const uint64_t low = given->low.uint64, range = given->high.uint64 - low + given->endpoint;
    nde_value_id bits = emit_bits(program, in);
    /* A range of 2^64 has wrapped to 0. */
    nde_value_id value = range == 0 ? bits : emit_word(program, NDE_STEP_MULTIPLY_HIGH, bits, range);
    if (range > UINT32_MAX) {
        nde_value_id middle = emit_word(program, NDE_STEP_MULTIPLY, bits, range);
        nde_value_id below = emit_word(program, NDE_STEP_MULTIPLY_HIGH, emit_more_bits(program, in), range);
        nde_value_id carries =
            nde_emit_binary(program, NDE_STEP_LESS, nde_emit_binary(program, NDE_STEP_ADD, middle, below), middle);
        value = nde_emit_binary(program, NDE_STEP_ADD, value, nde_emit_cast(program, carries, NDE_UINT64));
    }
    return emit_word(program, NDE_STEP_ADD, value, low);
}

static const nde_op random_integers_op = {
    NDE_OPERATOR("random_integers", 0, "[seed]",
                 "Integers drawn evenly from low up to high, which only `endpoint` includes."),
    NDE_TAKES(integers_attributes, NDE_REQUIRED(integers_attributes, seed, "seed", INT),
              NDE_OPTIONAL(integers_attributes, low, "low", INT, .integer = 0),
              NDE_REQUIRED(integers_attributes, high, "high", INT), NDE_A_DTYPE(integers_attributes, NDE_INT64),
              NDE_A_SHAPE(integers_attributes), NDE_A_FLAG(integers_attributes, endpoint)),
    .n_optional = 1,
    .infer = infer_integers,
    .run = run_random,
    .emit = emit_integers};

nde_array *nde_random_integers(nde_scope *s, uint64_t seed, int64_t low, int64_t high, nde_dtype dtype,
                               const int64_t *shape, int32_t ndim)
{
    return nde_apply(
        s, &random_integers_op, NULL,
        &(integers_attributes){
            .seed = (int64_t)seed, .low.int64 = low, .high.int64 = high, .dtype = dtype, .shape = shape, .ndim = ndim});
}

nde_array *nde_random_integers_through(nde_scope *s, uint64_t seed, int64_t lowest, int64_t highest, nde_dtype dtype,
                                       const int64_t *shape, int32_t ndim)
{
    return nde_apply(s, &random_integers_op, NULL,
                     &(integers_attributes){.seed = (int64_t)seed,
                                            .low.int64 = lowest,
                                            .high.int64 = highest,
                                            .endpoint = true,
                                            .dtype = dtype,
                                            .shape = shape,
                                            .ndim = ndim});
}

nde_array *nde_random_integers_from(nde_scope *s, nde_array *seed, int64_t low, int64_t high, nde_dtype dtype,
                                    const int64_t *shape, int32_t ndim)
{
    return nde_apply_to(
        s, &random_integers_op, &seed, 1,
        &(integers_attributes){.low.int64 = low, .high.int64 = high, .dtype = dtype, .shape = shape, .ndim = ndim});
}

static bool infer_permutation(nde_application *call)
{
    const permutation_attributes *given = call->attributes;
    call->dtype = NDE_INT64;
    nde_set_shape(call, &given->n, 1);
    return nde_check_seed(call, 0) && nde_check_storable(call);
}

static nde_value_id emit_keys(const nde_application *call, nde_program *program, const nde_value_id *in)
{
    (void)call;
    return emit_bits(program, in);
}

static nde_array *run_permutation(const nde_application *call)
{
    return nde_argsort(call->scope, run_random(call), 0, false);
}

static const nde_op random_permutation_op = {
    NDE_OPERATOR("random_permutation", 0, "[seed]", "The numbers from 0 to n - 1, shuffled."),
    NDE_TAKES(permutation_attributes, NDE_REQUIRED(permutation_attributes, seed, "seed", INT),
              NDE_REQUIRED(permutation_attributes, n, "n", INT)),
    .n_optional = 1,
    .infer = infer_permutation,
    .run = run_permutation,
    .emit = emit_keys};

nde_array *nde_random_permutation(nde_scope *s, uint64_t seed, int64_t n)
{
    return nde_apply(s, &random_permutation_op, NULL, &(permutation_attributes){.seed = (int64_t)seed, .n = n});
}

nde_array *nde_random_permutation_from(nde_scope *s, nde_array *seed, int64_t n)
{
    return nde_apply_to(s, &random_permutation_op, &seed, 1, &(permutation_attributes){.n = n});
}

const nde_op *const nde_random_ops[] = {&random_uniform_op, &random_normal_op, &random_integers_op,
                                        &random_permutation_op, NULL};
