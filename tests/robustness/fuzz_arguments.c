/* Arguments that are sound often enough to get past the first checks. */
#include "robustness/faults.h"
#include "robustness/fuzz.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define PICK(f, choices) (choices)[roll(&(f)->dice, COUNT(choices))]

void *scratch(fuzzer *f, int64_t count, size_t item_size)
{
    const size_t size = count > 0 ? (size_t)count * item_size : 0;
    return f->scratch[f->n_scratch++] = memset(reliable_malloc(size), 0, size);
}

void *scratch_or_null(fuzzer *f, int64_t count, size_t item_size)
{
    return one_in(&f->dice, 30) ? NULL : scratch(f, count, item_size);
}

static int64_t hostile_integer(fuzzer *f)
{
    static const int64_t extremes[] = {INT64_MIN,
                                       INT64_MIN + 1,
                                       INT64_MAX,
                                       INT64_MAX - 1,
                                       INT64_C(1) << 62,
                                       INT64_C(1) << 40,
                                       INT64_C(1) << 32,
                                       INT32_MAX,
                                       INT32_MIN,
                                       NDE_OPEN,
                                       -1,
                                       32,
                                       -33,
                                       64};
    return PICK(f, extremes);
}

int64_t any_integer(fuzzer *f)
{
    static const int64_t usual[] = {0, 0, 0, 1, 1, 1, -1, -1, 2, 2, 3, 3, -2, 6};
    return one_in(&f->dice, 10) ? hostile_integer(f) : PICK(f, usual);
}

int32_t any_count(fuzzer *f)
{
    static const int32_t usual[] = {0, 1, 1, 1, 2, 2, 2, 3}, rare[] = {-1, -2, INT32_MIN, 5, 9};
    return one_in(&f->dice, 12) ? PICK(f, rare) : PICK(f, usual);
}

double any_real(fuzzer *f)
{
    static const double reals[] = {0, 0, 1, 1, -1, 2.5, 1e-5, 1e300, -1e300, 1e-320, INFINITY, -INFINITY, NAN};
    return PICK(f, reals);
}

static nde_dtype sound_dtype(fuzzer *f)
{
    static const nde_dtype usual[] = {NDE_FLOAT32, NDE_FLOAT32, NDE_FLOAT64, NDE_INT64};
    if (one_in(&f->dice, 12))
        return one_in(&f->dice, 2) ? NDE_COMPLEX64 : NDE_COMPLEX128;
    return one_in(&f->dice, 4) ? roll_dtype(&f->dice) : PICK(f, usual);
}

nde_dtype any_dtype(fuzzer *f)
{
    static const nde_dtype others[] = {NDE_DEFAULT_DTYPE,  NDE_DEFAULT_DTYPE, -2,
                                       NDE_COMPLEX128 + 1, INT32_MAX,         INT32_MIN};
    return one_in(&f->dice, 8) ? PICK(f, others) : sound_dtype(f);
}

const char *any_name(fuzzer *f)
{
    static const char *const names[] = {"x", "x", "x", "y", "y", "w", "x.lengths", "", NULL, "%s%n\"\\\n\xff\xe2\x82"};
    return PICK(f, names);
}

static list sound_shape(fuzzer *f)
{
    static const extents shapes[] = {{{3}, 1},    {{3}, 1},    {{2}, 1},    {{3, 3}, 2},    {{3, 3}, 2},   {{3, 2}, 2},
                                     {{2, 3}, 2}, {{1, 3}, 2}, {{3, 1}, 2}, {{0, 3}, 2},    {{3, 0}, 2},   {{0}, 1},
                                     {{1}, 1},    {{0}, 0},    {{3, 9}, 2}, {{3, 2, 3}, 3}, {{2, 0, 3}, 3}};
    const extents *shape = &PICK(f, shapes);
    return (list){memcpy(scratch(f, shape->ndim, sizeof(int64_t)), shape->items, shape->ndim * sizeof(int64_t)),
                  shape->ndim};
}

list any_shape(fuzzer *f)
{
    list shape = sound_shape(f);
    if (one_in(&f->dice, 20)) {
        shape.count = NDE_MAX_NDIM - 1 + (int32_t)roll(&f->dice, 3);
        shape.items = scratch(f, shape.count, sizeof(int64_t));
        for (int32_t axis = 0; axis < shape.count; axis++)
            shape.items[axis] = axis == 0 ? 3 : 1;
    }
    while (shape.count > 0 && one_in(&f->dice, 5))
        shape.items[roll(&f->dice, shape.count)] = hostile_integer(f);
    return one_in(&f->dice, 20) ? any_list(f) : shape;
}

list any_list(fuzzer *f)
{
    list l = {.count = one_in(&f->dice, 8) ? -1 : any_count(f)};
    l.items = scratch_or_null(f, l.count, sizeof(int64_t));
    for (int32_t i = 0; l.items && i < l.count; i++)
        l.items[i] = any_integer(f);
    return l;
}

void *any_elements(fuzzer *f, int64_t count, nde_dtype dtype)
{
    const int32_t size = nde_dtype_size(dtype) > 0 ? nde_dtype_size(dtype) : 1;
    char *elements = scratch(f, count, (size_t)size);
    for (int64_t i = 0; i < count; i++) {
        int64_t bits = one_in(&f->dice, 25) ? hostile_integer(f) : roll(&f->dice, 3);
        if (dtype == NDE_FLOAT32)
            ((float *)elements)[i] = (float)bits;
        else if (dtype == NDE_FLOAT64)
            ((double *)elements)[i] = one_in(&f->dice, 25) ? any_real(f) : (double)bits;
        else if (dtype == NDE_COMPLEX128)
            memcpy(elements + i * size, (double[]){(double)bits, any_real(f)}, (size_t)size);
        else
            memcpy(elements + i * size, &bits, (size_t)size);
    }
    return elements;
}

/* ---- Handles ---- */

static int64_t size_of(list shape)
{
    int64_t size = 1;
    for (int32_t axis = 0; axis < shape.count; axis++)
        size *= shape.items[axis];
    return size;
}

static nde_array *dense_array(fuzzer *f, nde_scope *s, nde_dtype dtype, list shape)
{
    return nde_from_host(s, any_elements(f, size_of(shape), dtype), size_of(shape), dtype, shape.items, shape.count);
}

/* Fit for indices, for the lengths of three steps, or for the starts of three entries. */
static nde_array *structure(fuzzer *f, nde_scope *s)
{
    static const extents vectors[] = {{{1, 2}, 2},    {{3}, 1},       {{0, 3}, 2},    {{1, 1, 1}, 3},
                                      {{2, 0, 1}, 3}, {{0, 1, 3}, 3}, {{1, 0, 1}, 3}, {{0, 2, 2, 3}, 4},
                                      {{0}, 0},       {{2, -1, 2}, 3}};
    const extents *vector = &PICK(f, vectors);
    return NDE_FROM_HOST(s, vector->items, vector->ndim, NDE_SHAPE(vector->ndim));
}

static nde_array *sparse_array(fuzzer *f, nde_scope *s, int64_t extent)
{
    nde_array *indices = NDE_FROM_HOST(s, ((const int64_t[]){2, 0, 2}), 3, NDE_SHAPE(3));
    nde_array *starts = NDE_FROM_HOST(s, ((const int64_t[]){0, 2, 2, 3}), 4, NDE_SHAPE(4));
    const nde_dtype dtype = sound_dtype(f);
    list shape = sound_shape(f), three = {(int64_t[]){3}, 1};
    shape = shape.count ? shape : three;
    switch (roll(&f->dice, 5)) {
    case 0:
        return nde_from_csr(s, starts, indices, dense_array(f, s, dtype, three), 3, extent);
    case 1:
        return nde_from_csc(s, starts, indices, dense_array(f, s, dtype, three), extent, 3);
    case 2:
        shape.items[0] = 3;
        return nde_from_rows(s, indices, dense_array(f, s, dtype, shape), extent);
    case 3:
        return nde_one_hot(s, structure(f, s), extent, dtype);
    default:
        return nde_to_sparse(s, dense_array(f, s, dtype, shape));
    }
}

nde_array *plain_array(fuzzer *f, nde_scope *s, int64_t sparse_odds)
{
    if (one_in(&f->dice, sparse_odds))
        return sparse_array(f, s, 3);
    const list shape = sound_shape(f);
    return one_in(&f->dice, 4) ? structure(f, s) : dense_array(f, s, sound_dtype(f), shape);
}

static nde_array *any_symbol(fuzzer *f, nde_scope *s)
{
    const list shape = one_in(&f->dice, 4) ? any_shape(f) : sound_shape(f);
    if (shape.items && shape.count > 0 && one_in(&f->dice, 2))
        shape.items[roll(&f->dice, shape.count)] = NDE_OPEN;
    if (one_in(&f->dice, 2))
        return nde_parameter(s, "w", plain_array(f, s, 6));
    const char *name = any_name(f);
    return (one_in(&f->dice, 5) ? nde_sparse_input : nde_input)(s, name, sound_dtype(f), shape.items, shape.count);
}

/* Unaligned every other time. */
static nde_array *wrapped_array(fuzzer *f, nde_scope *s)
{
    enum { MOST_BYTES = 27 * 16 };
    const list shape = sound_shape(f);
    char *memory = memset(reliable_malloc(MOST_BYTES + 1), 1, MOST_BYTES + 1);
    const int64_t offset = roll(&f->dice, 2), flags = roll(&f->dice, 4);
    return nde_wrap(s, memory + offset, size_of(shape), sound_dtype(f), shape.items, shape.count, (uint32_t)flags, free,
                    memory);
}

nde_array *new_handle(fuzzer *f)
{
    nde_scope *s = one_in(&f->dice, 25) ? f->foreign : f->own;
    switch (roll(&f->dice, 20)) {
    case 0:
        return nde_int(s, any_integer(f));
    case 1:
        return one_in(&f->dice, 2)   ? nde_float(s, any_real(f))
               : one_in(&f->dice, 4) ? nde_complex(s, 2, any_real(f))
               : one_in(&f->dice, 2) ? nde_bool(s, true)
                                     : nde_uint(s, (uint64_t)any_integer(f));
    case 2:
        return wrapped_array(f, s);
    case 3:
        return nde_as_read_only(s, plain_array(f, s, 4));
    case 4: /* failed */
        return nde_take(s, plain_array(f, s, 20), nde_add(s, structure(f, s), nde_int(s, 99)), 0);
    case 5:
        return sparse_array(f, s, hostile_integer(f));
    case 6: {
        const list shape = any_shape(f);
        return nde_zeros(s, sound_dtype(f), shape.items, shape.count);
    }
    case 7:
    case 8:
    case 9:
    case 10:
        return any_symbol(f, s);
    default:
        return plain_array(f, s, 3);
    }
}

nde_array *any_array(fuzzer *f)
{
    return one_in(&f->dice, 60) ? NULL : f->pool[roll(&f->dice, POOL_SIZE)];
}

nde_array **any_arrays(fuzzer *f, int32_t count)
{
    nde_array **arrays = scratch_or_null(f, count, sizeof(nde_array *));
    for (int32_t i = 0; arrays && i < count; i++)
        arrays[i] = i > 0 && one_in(&f->dice, 6) ? arrays[i - 1] : any_array(f);
    return arrays;
}

/* ---- Operators ---- */

static list any_index(fuzzer *f)
{
    enum { WORDS = 4 };
    list index = {.count = WORDS * (int32_t)roll(&f->dice, 4)};
    index.items = scratch(f, index.count, sizeof(int64_t));
    for (int32_t i = 0; i < index.count; i++)
        index.items[i] = i % WORDS == 0        ? NDE_INDEX_INTEGER + roll(&f->dice, 5)
                         : one_in(&f->dice, 2) ? NDE_NONE
                                               : any_integer(f);
    return index;
}

static nde_attribute any_value(fuzzer *f, nde_attribute a)
{
    const list l = strcmp(a.name, "shape") == 0                           ? any_shape(f)
                   : strcmp(a.name, "index") == 0 && !one_in(&f->dice, 9) ? any_index(f)
                                                                          : any_list(f);
    a.integers = l.items;
    a.count = l.count;
    a.real = any_real(f);
    a.integer = a.type == NDE_ATTRIBUTE_DTYPE  ? any_dtype(f)
                : a.type == NDE_ATTRIBUTE_BOOL ? roll(&f->dice, 2)
                                               : any_integer(f);
    static const char *const texts[] = {"ij,jk", "ii->i", "...i,...i->...", "i,j,i->", "...", "i->ii", "sum", "", NULL};
    if (a.type == NDE_ATTRIBUTE_STRING)
        a.string = PICK(f, texts);
    /* What a GPU's driver keeps would count as leaks. */
    if (strcmp(a.name, "device") == 0 && (int32_t)a.integer == NDE_CUDA)
        a.integer = NDE_CPU;
    return a;
}

/* Half of the operators are element-wise, and differ only in their arithmetic. These get as many turns again. */
static const char *const intricate[] = {
    "matmul",          "multiply",    "sum",         "take",           "getitem",          "slice",
    "permute_dims",    "to_sparse",   "to_dense",    "sparse_reshape", "matrix_transpose", "from_csr",
    "from_csc",        "from_rows",   "one_hot",     "accumulate",     "add_rows",         "rows_of_take",
    "rows_of_product", "segment_sum", "segment_max", "segment_pad",    "segment_mask",     "segment_ids",
    "to_csr",          "to_rows",     "astype",      "concat",         "reshape",          "setitem"};

operator_call any_operator_call(fuzzer *f)
{
    dice *d = &f->dice;
    operator_call c = {.op = one_in(d, 3) ? nde_operator_find(PICK(f, intricate))
                                          : nde_operator_at((int32_t)roll(d, nde_operator_count()))};
    require(f, c.op, "an operator is missing");
    c.n_inputs = nde_operator_min_inputs(c.op);
    while (c.n_inputs < nde_operator_max_inputs(c.op) && c.n_inputs < MOST_ARGUMENTS && one_in(d, 2))
        c.n_inputs++;
    c.attributes = scratch(f, nde_operator_attribute_count(c.op), sizeof(nde_attribute));
    for (int32_t i = 0; i < nde_operator_attribute_count(c.op); i++)
        if (nde_operator_attribute_is_required(c.op, i) || one_in(d, 2))
            c.attributes[c.n_attributes++] = any_value(f, *nde_operator_attribute_at(c.op, i));
    return c;
}
