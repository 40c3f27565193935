/* Stored tensors, in each of their encodings. */
#include "io/arrays/elements.h"
#include "io/onnx/importer.h"
#include "model/form/node_type.h"

#include <inttypes.h>
#include <ndengine/ndengine.h>
#include <string.h>

enum { UINT4 = 21, INT4 = 22, UINT2 = 25, INT2 = 26, BYTE_BITS = 8 };

nde_dtype nde_onnx_dtype(nde_onnx_importer *in, int32_t number)
{
    static const char *const lacking[] = {[8] = "string",   [14] = "complex64", "complex128",     [17] = "float8e4m3fn",
                                          "float8e4m3fnuz", "float8e5m2",       "float8e5m2fnuz", "uint4",
                                          "int4",           "float4e2m1",       "float8e8m0",     "uint2",
                                          "int2",           "float6e2m3",       "float6e3m2"};
    const nde_dtype dtype = nde_dtype_of_onnx(number);
    if (dtype != NDE_DEFAULT_DTYPE)
        return dtype;
    if (number >= 0 && number < (int32_t)(sizeof lacking / sizeof lacking[0]) && lacking[number])
        nde_add_refusal(&in->refusals, "dtype %s", lacking[number]);
    else
        nde_add_refusal(&in->refusals, "dtype number %d", number);
    return NDE_DEFAULT_DTYPE;
}

/* Sets the rank, the shape and the bytes. */
static bool read_dims(nde_onnx_importer *in, const nde_wire_spans *dims, nde_stored_array *stored)
{
    nde_file_fault fault;
    const int64_t ndim = nde_wire_numbers(&in->wire, dims, NDE_VARINTS, stored->shape, sizeof(int64_t), NDE_MAX_NDIM);
    if (ndim > NDE_MAX_NDIM)
        nde_add_refusal(&in->refusals, "tensors of over %d axes", NDE_MAX_NDIM);
    if (ndim < 0 || ndim > NDE_MAX_NDIM)
        return false;
    stored->ndim = (int32_t)ndim;
    return nde_stored_array_measure(stored, &fault) || nde_wire_fail(&in->wire, &fault);
}

static nde_array *read_raw(nde_onnx_importer *in, nde_input_file *file, const nde_stored_array *stored)
{
    nde_file_fault fault;
    const nde_source source = nde_source_of_file(file);
    if (!nde_wire_spend(&in->wire, stored->bytes))
        return NULL;
    nde_array *array = nde_read_elements(in->scope, &source, stored, &(nde_progress){0}, &fault);
    return array ? array : nde_wire_fail(&in->wire, &fault);
}

static nde_array *refuse_size(nde_onnx_importer *in, const nde_stored_array *stored)
{
    return nde_scope_fail(in->scope, NDE_ERROR_FORMAT, "a tensor's data do not fit its shape, %s of %s",
                          NDE_SHAPE_TEXT(stored), nde_dtype_name(stored->dtype));
}

/* The narrow floats are bit patterns among the int32s. */
static nde_array *read_listed(nde_onnx_importer *in, const nde_onnx_TensorProto *proto, nde_stored_array *stored)
{
    const nde_dtype dtype = stored->dtype;
    const nde_wire_spans *spans = dtype == NDE_FLOAT32                         ? &proto->float_data
                                  : dtype == NDE_FLOAT64                       ? &proto->double_data
                                  : dtype == NDE_INT64                         ? &proto->int64_data
                                  : dtype == NDE_UINT32 || dtype == NDE_UINT64 ? &proto->uint64_data
                                                                               : &proto->int32_data;
    const nde_number_kind kind = dtype == NDE_FLOAT32   ? NDE_FIXED32S
                                 : dtype == NDE_FLOAT64 ? NDE_FIXED64S
                                                        : NDE_VARINTS;
    if (kind != NDE_VARINTS && spans->count == 1 && spans->first->offset >= 0 && spans->first->size == stored->bytes) {
        stored->offset = spans->first->offset;
        return read_raw(in, in->wire.file, stored);
    }
    const int64_t count = stored->bytes / nde_itemsize(dtype);
    int64_t room = 0;
    for (const nde_wire_span *span = spans->first; span; span = span->next)
        room += span->size;
    if (count > room)
        return refuse_size(in, stored);
    void *items = nde_wire_spend(&in->wire, stored->bytes) ? nde_malloc((size_t)stored->bytes + 1) : NULL;
    if (!items)
        return nde_scope_fail(in->scope, NDE_ERROR_MEMORY, "out of memory for a tensor");
    nde_array *array = nde_wire_numbers(&in->wire, spans, kind, items, (size_t)nde_itemsize(dtype), count) == count
                           ? nde_from_host(in->scope, items, count, dtype, stored->shape, stored->ndim)
                           : refuse_size(in, stored);
    nde_free(items);
    return array;
}

static nde_array *read_data(nde_onnx_importer *in, const nde_onnx_TensorProto *proto, nde_stored_array *stored)
{
    if (proto->data_location == nde_onnx_TensorProto_DataLocation_EXTERNAL) {
        nde_input_file *file = nde_onnx_external_file(in, &proto->external_data, stored->bytes, &stored->offset);
        return file ? read_raw(in, file, stored) : NULL;
    }
    const nde_wire_span *raw = proto->raw_data.last;
    if (!raw || (raw->size == 0 && stored->bytes > 0))
        return read_listed(in, proto, stored);
    stored->offset = raw->offset;
    return raw->offset >= 0 && raw->size == stored->bytes ? read_raw(in, in->wire.file, stored)
                                                          : refuse_size(in, stored);
}

/* The first element is in a byte's lowest bits. */
static nde_array *read_narrow(nde_onnx_importer *in, const nde_onnx_TensorProto *proto, const nde_stored_array *wide,
                              int32_t bits)
{
    nde_scope *s = in->scope;
    const int64_t count = wide->bytes, per_byte = BYTE_BITS / bits;
    int64_t n_bytes = nde_pieces(count, per_byte);
    nde_array *packed =
        read_data(in, proto, &(nde_stored_array){.dtype = NDE_UINT8, .ndim = 1, .shape = &n_bytes, .bytes = n_bytes});
    if (!packed)
        return NULL;
    uint8_t *items = nde_malloc((size_t)count + 1);
    if (!items)
        return nde_scope_fail(s, NDE_ERROR_MEMORY, "out of memory for a tensor");
    const int sign = wide->dtype == NDE_INT8 ? 1 << (bits - 1) : 0;
    if (nde_read(s, packed, items, n_bytes, NDE_UINT8) == NDE_OK)
        for (int64_t i = count - 1; i >= 0; i--) {
            const int field = items[i / per_byte] >> (i % per_byte * bits) & ((1 << bits) - 1);
            items[i] = (uint8_t)((field ^ sign) - sign);
        }
    nde_array *array = nde_from_host(s, items, count, wide->dtype, wide->shape, wide->ndim);
    nde_free(items);
    return array;
}

nde_array *nde_onnx_array(nde_onnx_importer *in, const nde_onnx_TensorProto *proto, int32_t *stored_bits)
{
    const int32_t type = proto->data_type;
    const int32_t bits = !stored_bits ? 0 : type == UINT4 || type == INT4 ? 4 : type == UINT2 || type == INT2 ? 2 : 0;
    int64_t shape[NDE_MAX_NDIM];
    nde_stored_array stored = {.shape = shape};
    stored.dtype = !bits ? nde_onnx_dtype(in, type) : type == INT4 || type == INT2 ? NDE_INT8 : NDE_UINT8;
    if (proto->has_segment)
        nde_add_refusal(&in->refusals, "tensors in segments");
    if (stored.dtype == NDE_DEFAULT_DTYPE || proto->has_segment || !read_dims(in, &proto->dims, &stored))
        return NULL;
    if (!bits)
        return read_data(in, proto, &stored);
    *stored_bits = bits;
    return read_narrow(in, proto, &stored, bits);
}

/* An index is a position in the flattened tensor, or a row of coordinates. -1 if it is outside. */
static int64_t position_of(const int64_t *index, bool is_flat, const nde_stored_array *dense)
{
    if (is_flat)
        return *index >= 0 && *index < dense->bytes / nde_itemsize(dense->dtype) ? *index : -1;
    int64_t position = 0;
    for (int32_t axis = 0; axis < dense->ndim; axis++) {
        if (index[axis] < 0 || index[axis] >= dense->shape[axis])
            return -1;
        position = position * dense->shape[axis] + index[axis];
    }
    return position;
}

nde_array *nde_onnx_sparse_array(nde_onnx_importer *in, const nde_onnx_SparseTensorProto *proto)
{
    nde_scope *s = in->scope;
    nde_array *values = nde_onnx_array(in, &proto->values, NULL), *indices = nde_onnx_array(in, &proto->indices, NULL);
    int64_t shape[NDE_MAX_NDIM];
    nde_stored_array dense = {.dtype = nde_dtype_of(values), .shape = shape};
    if (!values || !indices || !read_dims(in, &proto->dims, &dense))
        return NULL;
    const bool is_flat = indices->ndim == 1;
    if (values->ndim != 1 || !nde_is_integer(indices->dtype) ||
        !nde_shapes_agree(indices->shape, indices->ndim, (int64_t[]){values->size, dense.ndim}, is_flat ? 1 : 2))
        return nde_scope_fail(s, NDE_ERROR_FORMAT, "a sparse tensor's indices do not fit its values");

    const size_t size = (size_t)nde_itemsize(dense.dtype);
    char *items = nde_wire_allocate(&in->wire, values->size, size),
         *elements = nde_wire_allocate(&in->wire, dense.bytes, 1);
    int64_t *positions = nde_wire_allocate(&in->wire, indices->size, sizeof *positions);
    nde_read(s, values, items, values->size, values->dtype);
    nde_read(s, nde_in_dtype(s, indices, NDE_INT64), positions, indices->size, NDE_INT64);
    for (int64_t i = 0; i < values->size && nde_scope_is_ok(s); i++) {
        const int64_t position = position_of(positions + i * (is_flat ? 1 : dense.ndim), is_flat, &dense);
        if (position < 0)
            return nde_scope_fail(s, NDE_ERROR_FORMAT, "index %" PRId64 " of a sparse tensor is outside it", i);
        memcpy(elements + (size_t)position * size, items + (size_t)i * size, size);
    }
    return nde_from_host(s, elements, dense.bytes / (int64_t)size, dense.dtype, shape, dense.ndim);
}
