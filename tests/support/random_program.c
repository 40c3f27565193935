#include "support/random_program.h"

#include "support/harness.h"
#include "support/random_array.h"
#include "support/random_sharing.h"
#include "support/reference_numbers.h"

#include <stdlib.h>
#include <string.h>

enum { POOL_SIZE = 10 };

typedef struct program {
    nde_scope *s;
    dice dice;
    int64_t max_size;
    nde_array *pool[POOL_SIZE]; /* retained, and never NULL */
    other_owner owner;
    program_trace *trace;
} program;

/* Moves the scope's error, if any, into the trace. */
static program_event *record(program *p, const char *name)
{
    program_event *event = &p->trace->events[p->trace->count++];
    *event = (program_event){.name = name, .status = nde_scope_status(p->s), .digest = p->owner.seen};
    nde_scope_clear_error(p->s);
    return event;
}

static uint64_t mix(uint64_t digest, uint64_t word)
{
    digest = (digest ^ word) * UINT64_C(0x9e3779b97f4a7c15);
    return digest ^ digest >> 32;
}

static nde_status read_into_trace(program *p, nde_array *a)
{
    size_t width = (size_t)nde_dtype_size(nde_dtype_of(a)), bytes = (size_t)nde_size(a) * width;
    uint64_t *words = calloc(bytes / sizeof *words + 1, sizeof *words);
    if (!words)
        abort();
    nde_read(p->s, a, words, nde_size(a), nde_dtype_of(a));

    program_event *event = record(p, "read");
    event->is_read = true;
    event->size = nde_size(a);
    event->varied = bytes > width && memcmp(words, (char *)words + width, bytes - width) != 0;
    event->digest = (uint64_t)nde_dtype_of(a);
    for (int i = 0; i < nde_ndim(a); i++)
        event->digest = mix(event->digest, (uint64_t)nde_shape(a)[i]);
    for (size_t i = 0; i <= bytes / sizeof *words; i++)
        event->digest = mix(event->digest, words[i]);
    free(words);
    return event->status;
}

/* Also looks at what a failure has left behind. */
static void observe(program *p, nde_array *a)
{
    if (read_into_trace(p, a) != NDE_OK) {
        nde_clear_failure(p->s, a);
        read_into_trace(p, a);
    }
}

/* The larger of two, or reductions and slices would soon leave nothing large. */
static nde_array *pick(program *p)
{
    nde_array *a = p->pool[roll(&p->dice, POOL_SIZE)], *b = p->pool[roll(&p->dice, POOL_SIZE)];
    return nde_size(a) >= nde_size(b) ? a : b;
}

static nde_array *pick_or_view(program *p)
{
    nde_array *a = pick(p);
    return one_in(&p->dice, 3) ? random_view(p->s, &p->dice, a) : a;
}

static nde_array *pick_writable(program *p)
{
    nde_array *a = pick_or_view(p);
    for (int tries = 0; tries < 2 && nde_is_read_only(a); tries++)
        a = pick_or_view(p);
    return a;
}

static extents fresh_shape(program *p)
{
    int64_t limit = one_in(&p->dice, 4) ? p->max_size / 50 : p->max_size;
    return roll_shape(&p->dice, 1 + limit / 8 + roll(&p->dice, limit - limit / 8));
}

static nde_array *weak_scalar(program *p)
{
    int64_t value = roll(&p->dice, 8);
    return one_in(&p->dice, 3) ? nde_float(p->s, (double)value * 0.7 - 2) : nde_int(p->s, value);
}

static nde_array *operand_of_shape(program *p, const extents *shape)
{
    nde_array *a = carve(p->s, &p->dice, pick(p), shape);
    return a ? a : random_array(p->s, &p->dice, roll_dtype(&p->dice), shape);
}

/* Something that broadcasts to x's shape, and often shares its storage. */
static nde_array *operand_for(program *p, nde_array *x)
{
    dice *d = &p->dice;
    extents shape = extents_of(x);
    if (one_in(d, 5))
        return weak_scalar(p);
    if (shape.ndim > 0 && one_in(d, 6))
        return nde_slice(p->s, x, roll(d, shape.ndim), NDE_NONE, NDE_NONE, -1);
    if (one_in(d, 3)) {
        for (int i = 0; i < shape.ndim; i++)
            shape.items[i] = one_in(d, 2) ? 1 : shape.items[i];
        if (shape.ndim > 0 && one_in(d, 3))
            memmove(shape.items, shape.items + 1, (size_t)--shape.ndim * sizeof *shape.items);
    }
    nde_array *own = one_in(d, 5) ? carve(p->s, d, x, &shape) : NULL;
    return own ? own : operand_of_shape(p, &shape);
}

/* One element-wise step on `value`, which has the shape of `like`. */
static nde_array *extend(program *p, nde_array *value, nde_array *like)
{
    static nde_array *(*const unary[])(nde_scope *, nde_array *) = {
        nde_negative, nde_abs,  nde_square, nde_sqrt,  nde_exp,     nde_log,  nde_tanh,
        nde_floor,    nde_ceil, nde_trunc,  nde_round, nde_copy,    nde_tanh, nde_logical_not,
        nde_sign,     nde_sin,  nde_erf,    nde_relu,  nde_sigmoid, nde_gelu,
    };
    static nde_array *(*const binary[])(nde_scope *, nde_array *, nde_array *) = {
        nde_add,       nde_subtract,     nde_multiply,   nde_divide,     nde_minimum,  nde_maximum,       nde_pow,
        nde_remainder, nde_floor_divide, nde_less,       nde_less_equal, nde_greater,  nde_greater_equal, nde_equal,
        nde_not_equal, nde_logical_and,  nde_logical_or, nde_hypot,      nde_copysign, nde_logaddexp,
    };
    enum { N_ARITHMETIC = 4 };
    dice *d = &p->dice;
    if (one_in(d, 5))
        return unary[roll(d, COUNT(unary))](p->s, value);
    if (one_in(d, 8))
        return nde_astype(p->s, value, roll_dtype(d));
    nde_array *other = operand_for(p, like);
    if (one_in(d, 10))
        return nde_where(p->s, nde_less(p->s, value, operand_for(p, like)), value, other);
    int64_t which = roll(d, one_in(d, 2) ? N_ARITHMETIC : COUNT(binary));
    return one_in(d, 2) ? binary[which](p->s, value, other) : binary[which](p->s, other, value);
}

static nde_array *chain_from(program *p, nde_array *x)
{
    nde_array *value = x;
    /* Now and then, long enough to meet the caps on a fusion. */
    for (int64_t left = 1 + roll(&p->dice, one_in(&p->dice, 25) ? 50 : 4); left > 0 && value; left--)
        value = extend(p, value, x);
    return value;
}

/* Each step gives an array for the pool, or NULL. */

static nde_array *step_from_host(program *p)
{
    extents shape = fresh_shape(p);
    return random_array(p->s, &p->dice, roll_dtype(&p->dice), &shape);
}

static nde_array *step_create(program *p)
{
    extents shape = fresh_shape(p);
    nde_dtype dtype = roll_dtype(&p->dice);
    switch (roll(&p->dice, 4)) {
    case 0:
        return nde_create(p->s, shape.items, shape.ndim, test_device(), 0, one_in(&p->dice, 2), dtype);
    case 1:
        return nde_full(p->s, weak_scalar(p), dtype, shape.items, shape.ndim);
    case 2:
        return nde_arange_float(p->s, -1, (double)element_count(&shape) * 0.01, 0.01, NDE_FLOAT32);
    default:
        return nde_reshape(p->s, nde_arange(p->s, 0, element_count(&shape), 1, NDE_INT32), shape.items, shape.ndim);
    }
}

static nde_array *step_chain(program *p)
{
    return chain_from(p, pick_or_view(p));
}

static nde_array *step_view(program *p)
{
    return random_view(p->s, &p->dice, pick(p));
}

static nde_array *step_broadcast(program *p)
{
    nde_array *like = pick(p), *x = operand_for(p, like);
    return nde_broadcast_to(p->s, nde_copy(p->s, x), nde_shape(like), nde_ndim(like));
}

static nde_array *step_outer(program *p)
{
    extents shape = fresh_shape(p), left = shape, right = shape;
    for (int i = 0; i < shape.ndim; i++)
        (i % 2 ? &left : &right)->items[i] = 1;
    nde_array *a = chain_from(p, operand_of_shape(p, &left));
    return nde_multiply(p->s, a, operand_of_shape(p, &right));
}

static nde_array *step_reduce(program *p)
{
    static nde_array *(*const reductions[])(nde_scope *, nde_array *, const int64_t *, int32_t, bool) = {
        nde_sum, nde_sum, nde_sum,    nde_mean,   nde_mean, nde_prod,
        nde_min, nde_max, nde_argmin, nde_argmax, nde_any,  nde_all,
    };
    dice *d = &p->dice;
    nde_array *x = one_in(d, 2) ? step_chain(p) : pick_or_view(p);
    extents axes = {.ndim = 0};
    for (int axis = 0; axis < nde_ndim(x); axis++)
        if (one_in(d, 2) || (axes.ndim == 0 && axis == nde_ndim(x) - 1))
            axes.items[axes.ndim++] = axis;
    bool keepdims = one_in(d, 2);
    nde_array *result = one_in(d, 8) ? nde_var(p->s, x, axes.items, axes.ndim, keepdims, 1)
                                     : reductions[roll(d, COUNT(reductions))](p->s, x, axes.items, axes.ndim, keepdims);
    return keepdims && one_in(d, 3) ? nde_subtract(p->s, x, result) : result;
}

/* Now and then one is out of range. */
static nde_array *indices_into(program *p, int64_t extent)
{
    dice *d = &p->dice;
    extents list = {{1 + roll(d, extent)}, 1};
    nde_array *numbers = nde_astype(p->s, operand_of_shape(p, &list), NDE_INT64);
    nde_array *spread = nde_multiply(p->s, numbers, nde_int(p->s, 7919));
    nde_array *indices =
        nde_subtract(p->s, nde_remainder(p->s, spread, nde_int(p->s, 2 * extent)), nde_int(p->s, extent));
    if (one_in(d, 6))
        nde_assign(p->s, carve(p->s, d, indices, &(extents){{1}, 1}), nde_int(p->s, extent));
    return indices;
}

static nde_array *step_take(program *p)
{
    nde_array *x = pick_or_view(p);
    extents shape = extents_of(x);
    int64_t axis = roll(&p->dice, shape.ndim);
    return nde_take(p->s, x, indices_into(p, shape.items[axis]), axis);
}

static nde_array *step_scatter(program *p)
{
    nde_array *target = pick_writable(p);
    extents shape = extents_of(target);
    int64_t axis = roll(&p->dice, shape.ndim);
    nde_array *indices = indices_into(p, shape.items[axis]);
    shape.items[axis] = nde_size(indices);
    if (!indices)
        return NULL;
    nde_array *own = one_in(&p->dice, 3) ? carve(p->s, &p->dice, target, &shape) : NULL;
    nde_array *updates = own ? own : nde_astype(p->s, operand_of_shape(p, &shape), nde_dtype_of(target));
    (one_in(&p->dice, 2) ? nde_put : nde_scatter_add)(p->s, target, indices, updates, axis);
    return NULL;
}

static nde_array *step_along_axis(program *p)
{
    nde_array *x = one_in(&p->dice, 3) ? step_chain(p) : pick_or_view(p);
    int64_t axis = roll(&p->dice, nde_ndim(x));
    bool option = one_in(&p->dice, 2);
    switch (roll(&p->dice, 6)) {
    case 0:
        return nde_sort(p->s, x, axis, option);
    case 1:
        return nde_take_along_axis(p->s, x, nde_argsort(p->s, x, axis, option), axis);
    case 2:
        return nde_cumulative_sum(p->s, x, axis, option);
    case 3:
        return nde_softmax(p->s, x, axis);
    case 4:
        return nde_roll(p->s, x, NDE_SHAPE(option ? 1 : -5), NDE_AXES(axis));
    default: {
        nde_array *half = nde_slice(p->s, x, axis, 0, NDE_NONE, 2);
        return nde_concat(p->s, (nde_array *[]){half, chain_from(p, half)}, 2, axis);
    }
    }
}

/* Integers only: the last bits of a float product may depend on the thread count. */
static nde_array *step_matmul(program *p)
{
    dice *d = &p->dice;
    int64_t inner = 1 + roll(d, 24), columns = 1 + roll(d, 24), rows = 1 + roll(d, p->max_size / 24);
    extents shapes[] = {{{rows, inner}, 2}, {{inner, columns}, 2}};
    nde_array *operands[2];
    for (int i = 0; i < 2; i++) {
        operands[i] = operand_of_shape(p, &shapes[i]);
        if (is_float(nde_dtype_of(operands[i])))
            operands[i] = nde_astype(p->s, operands[i], NDE_INT32);
    }
    /* uint64 with a signed integer would give float64. */
    if (nde_dtype_of(operands[0]) == NDE_UINT64 || nde_dtype_of(operands[1]) == NDE_UINT64)
        for (int i = 0; i < 2; i++)
            operands[i] = nde_astype(p->s, operands[i], NDE_UINT64);
    return nde_matmul(p->s, operands[0], operands[1]);
}

static nde_array *assign(program *p, nde_array *target, nde_array *source)
{
    bool allowed = nde_dtype_of(source) == nde_dtype_of(target) || is_float(nde_dtype_of(target));
    if (!allowed && !one_in(&p->dice, 8))
        source = nde_astype(p->s, source, nde_dtype_of(target));
    nde_assign(p->s, target, source);
    return NULL;
}

static nde_array *step_assign(program *p)
{
    nde_array *target = pick_writable(p), *source = operand_for(p, target);
    return assign(p, target, one_in(&p->dice, 2) ? chain_from(p, source) : source);
}

static nde_array *step_update_in_place(program *p)
{
    nde_array *target = pick_writable(p), *updated = chain_from(p, target);
    assign(p, target, updated);
    /* Kept, it must go on seeing the target as it was. */
    return one_in(&p->dice, 3) ? updated : NULL;
}

static nde_array *step_overlap(program *p)
{
    dice *d = &p->dice;
    nde_array *base = pick_writable(p);
    extents shape = extents_of(base);
    for (int i = 0; i < shape.ndim; i++)
        shape.items[i] -= roll(d, shape.items[i] < 4 ? shape.items[i] : 4);
    bool transposed = shape.ndim == 2 && one_in(d, 3);
    if (transposed)
        shape.items[0] = shape.items[1] = shape.items[shape.items[1] < shape.items[0]];
    nde_array *target = carve(p->s, d, base, &shape), *source = carve(p->s, d, base, &shape);
    if (transposed)
        source = nde_matrix_transpose(p->s, source);
    return assign(p, target, one_in(d, 2) ? nde_add(p->s, source, target) : source);
}

static nde_array *step_write(program *p)
{
    write_random(p->s, &p->dice, pick_writable(p));
    return NULL;
}

static nde_status shift_elements(nde_task *task, void *array)
{
    char *data = nde_task_data(task, array);
    size_t width = (size_t)nde_dtype_size(nde_dtype_of(array));
    if (nde_size(array) > 1)
        memmove(data, data + width, (size_t)(nde_size(array) - 1) * width);
    return NDE_OK;
}

static nde_status shift_elements_and_fail(nde_task *task, void *array)
{
    shift_elements(task, array);
    return NDE_ERROR_TASK;
}

static nde_array *step_task(program *p)
{
    nde_array *x = pick_writable(p), *input = pick(p);
    bool in_place = nde_device_of(x) == NDE_CPU && nde_is_contiguous(x);
    nde_array *target = in_place ? x : nde_to_device(p->s, x, NDE_CPU, 0);
    bool with_input = nde_device_of(input) == NDE_CPU && nde_is_contiguous(input);
    nde_task_fn run = one_in(&p->dice, 8) ? shift_elements_and_fail : shift_elements;
    nde_push(p->s, run, target, NULL, &input, with_input, &target, 1);
    return in_place ? NULL : nde_to_device(p->s, target, test_device(), 0);
}

static nde_array *step_read(program *p)
{
    nde_array *x = pick_or_view(p);
    if (x)
        observe(p, x);
    return NULL;
}

static nde_array *step_control(program *p)
{
    static nde_status (*const calls[])(nde_scope *, nde_array *) = {nde_start, nde_wait, nde_clear_failure};
    nde_array *x = pick(p);
    if (one_in(&p->dice, 4))
        nde_wait_all(p->s);
    else
        calls[roll(&p->dice, COUNT(calls))](p->s, x);
    return NULL;
}

static nde_array *step_share(program *p)
{
    return share_at_random(&p->owner, p->s, &p->dice, pick_or_view(p));
}

static nde_array *step_mismatch(program *p)
{
    nde_array *a = pick(p);
    nde_assign(p->s, a, pick(p));
    return NULL;
}

static const struct step_kind {
    const char *name;
    nde_array *(*run)(program *);
    int weight;
} step_kinds[] = {
    {"from_host", step_from_host, 8},
    {"create", step_create, 3},
    {"chain", step_chain, 20},
    {"view", step_view, 9},
    {"broadcast", step_broadcast, 2},
    {"outer", step_outer, 2},
    {"reduce", step_reduce, 10},
    {"take", step_take, 5},
    {"scatter", step_scatter, 4},
    {"along an axis", step_along_axis, 6},
    {"matmul", step_matmul, 2},
    {"assign", step_assign, 7},
    {"update in place", step_update_in_place, 7},
    {"overlap", step_overlap, 6},
    {"write", step_write, 4},
    {"task", step_task, 4},
    {"look", step_read, 6},
    {"control", step_control, 4},
    {"share", step_share, 9},
    {"mismatch", step_mismatch, 1},
};

static const struct step_kind *roll_step_kind(dice *d)
{
    int total = 0;
    for (int i = 0; i < COUNT(step_kinds); i++)
        total += step_kinds[i].weight;
    const struct step_kind *kind = step_kinds;
    for (int64_t ticket = roll(d, total); ticket >= kind->weight; kind++)
        ticket -= kind->weight;
    return kind;
}

/* The array that makes room is usually read, long after it was made, and otherwise dropped unread. */
static void keep(program *p, nde_array *result)
{
    nde_array **slot = &p->pool[roll(&p->dice, POOL_SIZE)];
    nde_retain(result);
    if (one_in(&p->dice, 2))
        nde_drop(p->s, result);
    if (!one_in(&p->dice, 3))
        observe(p, *slot);
    nde_release(*slot);
    *slot = result;
}

void run_random_program(nde_scope *s, uint64_t seed, int steps, int64_t max_size, program_trace *trace)
{
    program p = {.s = s, .dice = {seed}, .max_size = max_size, .trace = trace};
    trace->count = 0;
    for (int i = 0; i < POOL_SIZE; i++)
        p.pool[i] = nde_retain(step_from_host(&p));
    ck_assert_msg(steps <= MAX_PROGRAM_STEPS && nde_scope_status(s) == NDE_OK, "%s", nde_scope_message(s));

    for (int i = 0; i < steps; i++) {
        const struct step_kind *kind = roll_step_kind(&p.dice);
        nde_array *result = kind->run(&p);
        if (record(&p, kind->name)->status == NDE_OK && result)
            keep(&p, result);
        if (one_in(&p.dice, 4))
            nde_scope_reset(s);
    }

    end_loans(&p.owner);
    for (int i = 0; i < POOL_SIZE; i++) {
        observe(&p, p.pool[i]);
        nde_release(p.pool[i]);
    }
    do
        nde_wait_all(s);
    while (record(&p, "wait_all")->status != NDE_OK && trace->count < MAX_EVENTS);
}
