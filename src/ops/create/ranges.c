/* Evenly spaced values. */
#include "base/float_mode.h"
#include "ops/core/families.h"
#include "ops/core/promote.h"
#include "ops/core/shapes.h"
#include "ops/elementwise/elementwise.h"

#include <inttypes.h>
#include <math.h>
#include <ndengine/ndengine.h>

typedef struct arange_attributes {
    nde_scalar start;
    nde_scalar stop;
    nde_scalar step;
    nde_dtype dtype;
} arange_attributes;

typedef struct linspace_attributes {
    nde_scalar start;
    nde_scalar stop;
    int64_t num;
    nde_dtype dtype;
    bool endpoint;
} linspace_attributes;

static bool infer_arange(nde_application *call)
{
    const arange_attributes *given = call->attributes;
    int64_t start = given->start.int64, stop = given->stop.int64;
    int64_t step = given->step.int64;
    call->dtype = given->dtype;
    call->operand_dtype = NDE_INT64;
    if (!nde_check_dtype(call->scope, call->op->name, call->dtype))
        return false;
    if (call->dtype == NDE_BOOL)
        return nde_refuse(call, NDE_ERROR_DTYPE, "not defined for bool");
    if (step == 0)
        return nde_refuse(call, NDE_ERROR_ARGUMENT, "the step is 0");

    /* Unsigned, since the distance between two int64 may not be one. */
    uint64_t distance = step > 0 ? (uint64_t)stop - (uint64_t)start : (uint64_t)start - (uint64_t)stop;
    uint64_t stride = step > 0 ? (uint64_t)step : 0 - (uint64_t)step;
    uint64_t count = (step > 0 ? start < stop : start > stop) ? (distance - 1) / stride + 1 : 0;
    if (count > INT64_MAX)
        return nde_refuse(call, NDE_ERROR_SHAPE, "%" PRIu64 " values are too many: the size overflows int64", count);

    const nde_scalar ends[] = {{.int64 = start}, {.uint64 = (uint64_t)start + (count - 1) * (uint64_t)step}};
    for (int i = 0; i < 2 && count > 0 && nde_is_integer(call->dtype); i++)
        if (!nde_check_weak_fits(call->scope, call->op->name, &(nde_array){.value = ends[i], .dtype = NDE_INT64},
                                 call->dtype))
            return false;
    nde_set_shape(call, (const int64_t[]){(int64_t)count}, 1);
    return nde_check_storable(call);
}

/* start + position * step, in the operand dtype. */
static nde_array *run_arange(const nde_application *call)
{
    const arange_attributes *given = call->attributes;
    nde_array *result = nde_new_result(call);
    if (!result)
        return NULL;
    nde_job job;
    nde_program *program = &job.call.program;
    nde_dtype dtype = call->operand_dtype;
    nde_begin_job(&job, call, &nde_map_primitive, call->shape, 1);
    nde_value_id value = nde_emit_cast(program, nde_job_load(&job, NULL, NDE_INT64, 0, (const int64_t[]){1}), dtype);
    if (dtype != NDE_INT64 || given->step.int64 != 1)
        value = nde_emit_binary(program, NDE_STEP_MULTIPLY, value, nde_emit_constant(program, given->step, dtype));
    value = nde_emit_binary(program, NDE_STEP_ADD, value, nde_emit_constant(program, given->start, dtype));
    program->result = nde_emit_cast(program, value, call->dtype);
    nde_job_set_result(&job, result);
    nde_job_submit_or_defer(&job);
    return result;
}

static const nde_op arange_op = {NDE_OPERATOR("arange", 0, "", "Evenly spaced integers, up to but without stop."),
                                 NDE_TAKES(arange_attributes,
                                           NDE_OPTIONAL(arange_attributes, start, "start", INT, .integer = 0),
                                           NDE_REQUIRED(arange_attributes, stop, "stop", INT),
                                           NDE_OPTIONAL(arange_attributes, step, "step", INT, .integer = 1),
                                           NDE_A_DTYPE(arange_attributes, NDE_INT64)),
                                 .infer = infer_arange, .run = run_arange};

nde_array *nde_arange(nde_scope *s, int64_t start, int64_t stop, int64_t step, nde_dtype dtype)
{
    return nde_apply(
        s, &arange_op, NULL,
        &(arange_attributes){.start.int64 = start, .stop.int64 = stop, .step.int64 = step, .dtype = dtype});
}

/* Through volatile, so that the arithmetic stays between the changes of mode. */
static double count_steps(double start, double stop, double step)
{
    nde_float_mode mode = nde_float_mode_enter();
    volatile double count = stop;
    count = ceil((count - start) / step);
    nde_float_mode_leave(mode);
    return count;
}

static bool infer_arange_float(nde_application *call)
{
    const arange_attributes *given = call->attributes;
    double start = given->start.float64, stop = given->stop.float64;
    double step = given->step.float64;
    call->dtype = given->dtype;
    call->operand_dtype = NDE_FLOAT64;
    if (!nde_check_dtype(call->scope, call->op->name, call->dtype))
        return false;
    if (!nde_is_float(call->dtype))
        return nde_refuse(call, NDE_ERROR_DTYPE, "%s is not a float dtype; use nde_arange",
                          nde_dtype_name(call->dtype));
    if (!isfinite(start) || !isfinite(stop) || !isfinite(step) || step == 0)
        return nde_refuse(call, NDE_ERROR_ARGUMENT, "start %g, stop %g and step %g must be finite, and the step not 0",
                          start, stop, step);
    double count = count_steps(start, stop, step);
    if (count >= 0x1p63)
        return nde_refuse(call, NDE_ERROR_SHAPE, "%g values are too many: the size overflows int64", count);
    nde_set_shape(call, (const int64_t[]){count > 0 ? (int64_t)count : 0}, 1);
    return nde_check_storable(call);
}

static const nde_op arange_float_op = {
    NDE_OPERATOR("arange_float", 0, "", "Evenly spaced floats, up to but without stop."),
    NDE_TAKES(arange_attributes, NDE_OPTIONAL(arange_attributes, start, "start", FLOAT, .real = 0),
              NDE_REQUIRED(arange_attributes, stop, "stop", FLOAT),
              NDE_OPTIONAL(arange_attributes, step, "step", FLOAT, .real = 1),
              NDE_A_DTYPE(arange_attributes, NDE_FLOAT64)),
    .infer = infer_arange_float, .run = run_arange};

nde_array *nde_arange_float(nde_scope *s, double start, double stop, double step, nde_dtype dtype)
{
    return nde_apply(
        s, &arange_float_op, NULL,
        &(arange_attributes){.start.float64 = start, .stop.float64 = stop, .step.float64 = step, .dtype = dtype});
}

static bool infer_linspace(nde_application *call)
{
    const linspace_attributes *given = call->attributes;
    if (given->num < 0)
        return nde_refuse(call, NDE_ERROR_ARGUMENT, "the number of values is %" PRId64, given->num);
    nde_set_shape(call, &given->num, 1);
    return nde_take_dtype(call, NDE_FLOAT64) && nde_check_storable(call);
}

/* Bounds whose distance overflows are halved first. */
static nde_value_id emit_spaced(nde_program *program, nde_value_id position, double start, double stop, int64_t gaps)
{
    nde_float_mode mode = nde_float_mode_enter();
    volatile double scale = 1;
    scale = isinf(scale * stop - start) ? 2 : 1;
    volatile double first = start / scale, step = (stop / scale - first) / (double)gaps;
    nde_float_mode_leave(mode);
    nde_value_id value =
        nde_emit_with_number(program, NDE_STEP_MULTIPLY, nde_emit_cast(program, position, NDE_FLOAT64), step);
    value = nde_emit_with_number(program, NDE_STEP_ADD, value, first);
    return scale == 1 ? value : nde_emit_with_number(program, NDE_STEP_MULTIPLY, value, scale);
}

static nde_value_id emit_wrapping(nde_program *program, nde_step_kind kind, nde_value_id x, uint64_t word)
{
    return nde_emit_binary(program, kind, x, nde_emit_constant(program, (nde_scalar){word}, NDE_INT64));
}

/* position * rest / gaps, rounded down. The product may wrap, but what a float's estimate leaves of it is small. */
static nde_value_id emit_share(nde_program *program, nde_value_id position, uint64_t rest, uint64_t gaps)
{
    nde_value_id estimate = nde_emit_with_number(
        program, NDE_STEP_MULTIPLY, nde_emit_cast(program, position, NDE_FLOAT64), (double)rest / (double)gaps);
    estimate = nde_emit_cast(program, estimate, NDE_INT64);
    nde_value_id left = emit_wrapping(program, NDE_STEP_MULTIPLY, position, rest);
    left = nde_emit_binary(program, NDE_STEP_SUBTRACT, left, emit_wrapping(program, NDE_STEP_MULTIPLY, estimate, gaps));
    return nde_emit_binary(program, NDE_STEP_ADD, estimate, emit_wrapping(program, NDE_STEP_FLOOR_DIVIDE, left, gaps));
}

/* The step is a whole part and a fraction that is not negative, so that rounding down is the same both ways. */
static nde_array *spaced_integers(const nde_application *call, nde_scalar start, nde_scalar stop)
{
    const linspace_attributes *given = call->attributes;
    const uint64_t gaps = (uint64_t)nde_larger(given->num - given->endpoint, 1);
    const bool descends = call->dtype == NDE_UINT64 ? stop.uint64 < start.uint64 : stop.int64 < start.int64;
    const uint64_t distance = descends ? start.uint64 - stop.uint64 : stop.uint64 - start.uint64;
    const uint64_t whole = descends ? ~(distance / gaps) : distance / gaps;
    const uint64_t rest = descends ? gaps - distance % gaps : distance % gaps;
    nde_array *result = nde_new_result(call);
    if (!result)
        return NULL;
    nde_job job;
    nde_program *program = &job.call.program;
    nde_begin_job(&job, call, &nde_map_primitive, call->shape, 1);
    const nde_value_id position = nde_job_load(&job, NULL, NDE_INT64, 0, (const int64_t[]){1});
    nde_value_id value = emit_wrapping(program, NDE_STEP_MULTIPLY, position, whole);
    value = emit_wrapping(program, NDE_STEP_ADD, value, start.uint64);
    if (rest > 0)
        value = nde_emit_binary(program, NDE_STEP_ADD, value, emit_share(program, position, rest, gaps));
    program->result = nde_emit_cast(program, value, call->dtype);
    nde_job_set_result(&job, result);
    nde_job_submit_or_defer(&job);
    return result;
}

static bool is_whole_in(double bound, nde_dtype dtype)
{
    const double end = dtype == NDE_UINT64  ? 0x1p64
                       : dtype == NDE_INT64 ? 0x1p63
                                            : (double)nde_highest_integer(dtype) + 1;
    return bound == floor(bound) && bound >= (double)nde_lowest_integer(dtype) && bound < end;
}

static nde_array *run_linspace(const nde_application *call)
{
    const linspace_attributes *given = call->attributes;
    const nde_dtype widest = call->dtype == NDE_UINT64 ? NDE_UINT64 : NDE_INT64;
    if (nde_is_integer(call->dtype) && is_whole_in(given->start.float64, call->dtype) &&
        is_whole_in(given->stop.float64, call->dtype))
        return spaced_integers(call, nde_cast_scalar(given->start, NDE_FLOAT64, widest),
                               nde_cast_scalar(given->stop, NDE_FLOAT64, widest));
    const nde_scalar gaps = {.int64 = nde_larger(given->num - given->endpoint, 1)};
    nde_array *result = nde_new_result(call);
    if (!result)
        return NULL;
    nde_job job;
    nde_program *program = &job.call.program;
    nde_begin_job(&job, call, &nde_map_primitive, call->shape, 1);
    nde_value_id position = nde_job_load(&job, NULL, NDE_INT64, 0, (const int64_t[]){1});
    nde_value_id value = emit_spaced(program, position, given->start.float64, given->stop.float64, gaps.int64);
    nde_value_id is_end =
        nde_emit_binary(program, NDE_STEP_EQUAL, position, nde_emit_constant(program, gaps, NDE_INT64));
    value = nde_emit_where(program, is_end, nde_emit_constant(program, given->stop, NDE_FLOAT64), value);
    if (nde_is_integer(call->dtype))
        value = nde_emit_unary(program, NDE_STEP_FLOOR, value);
    program->result = nde_emit_cast(program, value, call->dtype);
    nde_job_set_result(&job, result);
    nde_job_submit_or_defer(&job);
    return result;
}

static const nde_op linspace_op = {
    NDE_OPERATOR("linspace", 0, "", "A given number of evenly spaced values."),
    NDE_TAKES(linspace_attributes, NDE_REQUIRED(linspace_attributes, start, "start", FLOAT),
              NDE_REQUIRED(linspace_attributes, stop, "stop", FLOAT),
              NDE_REQUIRED(linspace_attributes, num, "num", INT),
              NDE_OPTIONAL(linspace_attributes, endpoint, "endpoint", BOOL, .integer = true),
              NDE_A_DTYPE(linspace_attributes, NDE_FLOAT64)),
    .infer = infer_linspace, .run = run_linspace, .takes_complex = true};

nde_array *nde_linspace(nde_scope *s, double start, double stop, int64_t num, bool endpoint, nde_dtype dtype)
{
    return nde_apply(
        s, &linspace_op, NULL,
        &(linspace_attributes){
            .start.float64 = start, .stop.float64 = stop, .num = num, .endpoint = endpoint, .dtype = dtype});
}

static bool infer_linspace_integers(nde_application *call)
{
    const linspace_attributes *given = call->attributes;
    return infer_linspace(call) &&
           (call->dtype != NDE_BOOL || nde_refuse(call, NDE_ERROR_DTYPE, "not defined for bool")) &&
           nde_check_bounds_fit(call, given->start, given->stop);
}

static nde_array *run_linspace_integers(const nde_application *call)
{
    const linspace_attributes *given = call->attributes;
    return spaced_integers(call, given->start, given->stop);
}

static const nde_op linspace_integers_op = {
    NDE_OPERATOR("linspace_integers", 0, "", "A given number of evenly spaced integers, between bounds of any size."),
    NDE_TAKES(linspace_attributes, NDE_REQUIRED(linspace_attributes, start, "start", INT),
              NDE_REQUIRED(linspace_attributes, stop, "stop", INT), NDE_REQUIRED(linspace_attributes, num, "num", INT),
              NDE_OPTIONAL(linspace_attributes, endpoint, "endpoint", BOOL, .integer = true),
              NDE_A_DTYPE(linspace_attributes, NDE_INT64)),
    .infer = infer_linspace_integers, .run = run_linspace_integers};

nde_array *nde_linspace_integers(nde_scope *s, int64_t start, int64_t stop, int64_t num, bool endpoint, nde_dtype dtype)
{
    return nde_apply(s, &linspace_integers_op, NULL,
                     &(linspace_attributes){
                         .start.int64 = start, .stop.int64 = stop, .num = num, .endpoint = endpoint, .dtype = dtype});
}

const nde_op *const nde_range_ops[] = {&arange_op, &arange_float_op, &linspace_op, &linspace_integers_op, NULL};
