/* The primitives that are not maps, reductions or products, each in its simplest form. */
#include "base/alloc.h"
#include "cpu/internal.h"
#include "kernel/layout.h"
#include "kernel/scalar.h"

#include <math.h>
#include <string.h>

static nde_scalar load(const char *data, int64_t i, nde_dtype dtype)
{
    nde_scalar value = {0};
    memcpy(&value, data + i * nde_itemsize(dtype), (size_t)nde_itemsize(dtype));
    return value;
}

static void store(char *data, int64_t i, nde_dtype dtype, nde_scalar value)
{
    memcpy(data + i * nde_itemsize(dtype), &value, (size_t)nde_itemsize(dtype));
}

static double load_real(const char *data, int64_t i, nde_dtype dtype)
{
    return dtype == NDE_FLOAT32 ? ((const float *)data)[i] : ((const double *)data)[i];
}

static void store_real(char *data, int64_t i, nde_dtype dtype, double value)
{
    if (dtype == NDE_FLOAT32)
        ((float *)data)[i] = (float)value;
    else
        ((double *)data)[i] = value;
}

static uint64_t key_of(const char *data, int64_t i, nde_dtype dtype)
{
    const uint64_t top = UINT64_C(1) << 63;
    if (nde_is_float(dtype)) {
        nde_scalar value = {.float64 = load_real(data, i, dtype) + 0.0};
        return value.float64 != value.float64 ? UINT64_MAX : value.bits & top ? ~value.bits : value.bits | top;
    }
    uint64_t bits = load(data, i, dtype).bits << (64 - 8 * nde_itemsize(dtype));
    return nde_kind_of(dtype) == NDE_KIND_SIGNED ? bits ^ top : bits;
}

#define COMBINE(constant, name, type, compute, unused)                                                                 \
    case constant:                                                                                                     \
        held.name = (type)(how == NDE_ADD_TO ? nde_add_##compute : nde_maximum_##compute)(held.name, value.name);      \
        break;

static nde_scalar combine(nde_combination how, nde_dtype dtype, nde_scalar held, nde_scalar value)
{
    if (how == NDE_REPLACE)
        return value;
    switch (nde_loop_dtype(dtype)) {
        NDE_FOR_NUMBERS(COMBINE, )
    default:
        break;
    }
    return held;
}

nde_status nde_cpu_scatter(nde_backend *backend, const nde_call *call, nde_work *work, nde_error *error)
{
    (void)backend, (void)work;
    const int64_t *indices = (const int64_t *)nde_view_data(&call->operands[1]);
    const uint64_t extent = (uint64_t)call->gather.extent, wrap = call->operands[1].dtype == NDE_INT64 ? extent : 0;
    const nde_dtype dtype = call->out.dtype;
    char *out = nde_view_data(&call->out);
    nde_layout layout;
    nde_cursor at;
    nde_layout_of_call(&layout, call, UINT64_MAX);
    int64_t size = nde_layout_size(&layout), fault = INT64_MAX;
    for (int writes = 0; writes < 2 && fault == INT64_MAX; writes++) {
        nde_cursor_seek(&at, &layout, 0);
        for (int64_t i = 0; i < size; i++, nde_cursor_advance(&at, &layout)) {
            uint64_t index = (uint64_t)indices[at.offsets[2]] + (indices[at.offsets[2]] < 0 ? wrap : 0);
            if (index >= extent)
                fault = nde_lesser(fault, at.offsets[2]);
            if (!writes)
                continue;
            int64_t to = at.offsets[NDE_OUT] + (int64_t)index * call->gather.stride;
            nde_scalar value = load(nde_view_data(&call->operands[0]), at.offsets[1], dtype);
            store(out, to, dtype, combine(call->gather.combination, dtype, load(out, to, dtype), value));
        }
    }
    return fault == INT64_MAX ? NDE_OK : nde_index_error(error, call, (uint64_t)indices[fault]);
}

nde_status nde_cpu_scan(nde_backend *backend, const nde_call *call, nde_work *work, nde_error *error)
{
    (void)backend, (void)work, (void)error;
    const nde_dtype dtype = call->operands[0].dtype;
    const char *x = nde_view_data(&call->operands[0]);
    char *out = nde_view_data(&call->out);
    const bool sums = call->scan.kind == NDE_SUM;
    for (int64_t line = 0; line < call->shape[0] * call->shape[2]; line++) {
        int64_t at = line / call->shape[2] * call->shape[1] * call->shape[2] + line % call->shape[2];
        double real = sums ? -0.0 : 1;
        uint64_t whole = !sums;
        for (int64_t i = 0; i < call->shape[1]; i++, at += call->shape[2]) {
            if (nde_is_float(dtype)) {
                real = sums ? real + load_real(x, at, dtype) : real * load_real(x, at, dtype);
                store_real(out, at, dtype, real);
            } else {
                nde_scalar value = load(x, at, dtype);
                uint64_t wide = dtype == NDE_INT32 ? (uint64_t)(int64_t)value.int32 : value.bits;
                ((uint64_t *)out)[at] = whole = sums ? whole + wide : whole * wide;
            }
        }
    }
    return NDE_OK;
}

typedef struct keyed {
    uint64_t key;
    int64_t position;
} keyed;

static const keyed *merge_sort(keyed *from, keyed *to, int64_t count)
{
    for (int64_t run = 1; run < count; run *= 2) {
        for (int64_t first = 0; first < count; first += 2 * run) {
            int64_t middle = nde_lesser(first + run, count), end = nde_lesser(middle + run, count);
            for (int64_t i = first, a = first, b = middle; i < end; i++)
                to[i] = a < middle && (b == end || from[a].key <= from[b].key) ? from[a++] : from[b++];
        }
        keyed *sorted = to;
        to = from;
        from = sorted;
    }
    return from;
}

nde_status nde_cpu_sort(nde_backend *backend, const nde_call *call, nde_work *work, nde_error *error)
{
    (void)backend, (void)work;
    const nde_dtype dtype = call->operands[0].dtype;
    const int64_t count = call->shape[1], kept = call->sort.kept;
    const char *x = nde_view_data(&call->operands[0]);
    char *out = nde_view_data(&call->out);
    keyed *keys = nde_malloc(2 * (size_t)count * sizeof *keys);
    if (!keys)
        return nde_error_set(error, NDE_ERROR_MEMORY, "out of memory for a sort");
    for (int64_t row = 0; row < call->shape[0]; row++) {
        for (int64_t i = 0; i < count; i++)
            keys[i] = (keyed){key_of(x, row * count + i, dtype) ^ (call->sort.descending ? UINT64_MAX : 0), i};
        const keyed *sorted = merge_sort(keys, keys + count, count);
        for (int64_t i = 0; i < kept; i++)
            store(out, row * kept + i, call->out.dtype,
                  call->sort.gives_positions ? (nde_scalar){.int64 = sorted[i].position}
                                             : load(x, row * count + sorted[i].position, dtype));
    }
    nde_free(keys);
    return NDE_OK;
}

nde_status nde_cpu_select(nde_backend *backend, const nde_call *call, nde_work *work, nde_error *error)
{
    (void)backend, (void)work, (void)error;
    const char *mask = nde_view_data(&call->operands[0]);
    int64_t *out = (int64_t *)nde_view_data(&call->out);
    for (int64_t i = 0, found = 0; i < call->shape[0] && found < call->select.count; i++)
        if (mask[i])
            out[found++] = i;
    return NDE_OK;
}

nde_status nde_cpu_search(nde_backend *backend, const nde_call *call, nde_work *work, nde_error *error)
{
    (void)backend, (void)work, (void)error;
    const nde_dtype dtype = call->operands[0].dtype;
    for (int64_t i = 0; i < call->shape[0]; i++) {
        uint64_t key = key_of(nde_view_data(&call->operands[0]), i, dtype);
        int64_t low = 0, high = call->search.extent;
        while (low < high) {
            int64_t middle = low + (high - low) / 2;
            uint64_t other = key_of(nde_view_data(&call->operands[1]), middle, dtype);
            if (other < key || (other == key && call->search.after_equals))
                low = middle + 1;
            else
                high = middle;
        }
        ((int64_t *)nde_view_data(&call->out))[i] = low;
    }
    return NDE_OK;
}

nde_status nde_cpu_sparse_matmul(nde_backend *backend, const nde_call *call, nde_work *work, nde_error *error)
{
    (void)backend, (void)work, (void)error;
    const nde_dtype dtype = call->out.dtype;
    const int64_t n = call->shape[1], *starts = (const int64_t *)nde_view_data(&call->operands[0]);
    const char *values = nde_view_data(&call->operands[2]), *dense = nde_view_data(&call->operands[3]);
    for (int64_t row = 0; row < call->shape[0]; row++) {
        for (int64_t col = 0; col < n; col++) {
            double total = 0;
            for (int64_t i = starts[row]; i < starts[row + 1]; i++) {
                int64_t k = load(nde_view_data(&call->operands[1]), i, call->operands[1].dtype).int64;
                total += load_real(values, i, dtype) * load_real(dense, k * n + col, dtype);
            }
            store_real(nde_view_data(&call->out), row * n + col, dtype, total);
        }
    }
    return NDE_OK;
}

static void normalize_layer(const nde_call *call, const char *x, char *out)
{
    const nde_dtype dtype = call->out.dtype;
    const int64_t n = call->shape[1];
    double mean = 0, squares = 0;
    for (int64_t i = 0; i < n; i++)
        mean += load_real(x, i, dtype);
    mean /= (double)n;
    for (int64_t i = 0; i < n; i++)
        squares += (load_real(x, i, dtype) - mean) * (load_real(x, i, dtype) - mean);
    double scale = 1 / sqrt(squares / (double)n + call->normalize.epsilon);
    for (int64_t i = 0; i < n; i++)
        store_real(out, i, dtype,
                   (load_real(x, i, dtype) - mean) * scale * load_real(nde_view_data(&call->operands[1]), i, dtype) +
                       load_real(nde_view_data(&call->operands[2]), i, dtype));
}

static void normalize_exponentials(const nde_call *call, const char *x, char *out)
{
    const nde_dtype dtype = call->out.dtype;
    double largest = -INFINITY, total = 0;
    for (int64_t i = 0; i < call->shape[1]; i++)
        largest = nde_maximum_f64(largest, load_real(x, i, dtype));
    for (int64_t i = 0; i < call->shape[1]; i++)
        total += exp(load_real(x, i, dtype) - largest);
    for (int64_t i = 0; i < call->shape[1]; i++) {
        double shifted = load_real(x, i, dtype) - largest;
        store_real(out, i, dtype, call->normalize.kind == NDE_SOFTMAX ? exp(shifted) / total : shifted - log(total));
    }
}

nde_status nde_cpu_normalize(nde_backend *backend, const nde_call *call, nde_work *work, nde_error *error)
{
    (void)backend, (void)work, (void)error;
    const int64_t row_bytes = call->shape[1] * nde_itemsize(call->out.dtype);
    for (int64_t row = 0; row < call->shape[0]; row++)
        (call->normalize.kind == NDE_LAYER_NORM ? normalize_layer : normalize_exponentials)(
            call, nde_view_data(&call->operands[0]) + row * row_bytes, nde_view_data(&call->out) + row * row_bytes);
    return NDE_OK;
}
