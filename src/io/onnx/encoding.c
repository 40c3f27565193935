/* The messages that every saved model has. */
#include "io/onnx/writer.h"
#include "model/export/export.h"

#include <inttypes.h>
#include <ndengine/ndengine.h>
#include <stdio.h>
#include <string.h>

enum { BYTE_BITS = 8 };

bool nde_put_integer(pb_ostream_t *out, uint32_t field, int64_t value)
{
    return pb_encode_tag(out, PB_WT_VARINT, field) && pb_encode_varint(out, (uint64_t)value);
}

static bool put_float(pb_ostream_t *out, uint32_t field, double value)
{
    return pb_encode_tag(out, PB_WT_32BIT, field) && pb_encode_fixed32(out, &(float){(float)value});
}

static bool put_length(pb_ostream_t *out, uint32_t field, size_t length)
{
    return pb_encode_tag(out, PB_WT_STRING, field) && pb_encode_varint(out, length);
}

/* A NUL is spelled as in io/stream/names.h. */
bool nde_put_string(pb_ostream_t *out, uint32_t field, const char *text)
{
    static const char nul[] = "\xc0\x80";
    size_t length = strlen(text);
    for (const char *at = strstr(text, nul); at; at = strstr(at + 2, nul))
        length--;
    bool ok = put_length(out, field, length);
    for (const char *at = strstr(text, nul); ok && at; text = at + 2, at = strstr(text, nul))
        ok = pb_write(out, (const pb_byte_t *)text, (size_t)(at - text)) && pb_write(out, &(pb_byte_t){0}, 1);
    return ok && pb_write(out, (const pb_byte_t *)text, strlen(text));
}

bool nde_put_message(nde_onnx_writer *w, pb_ostream_t *out, uint32_t field, nde_put_fields *put, const void *subject)
{
    pb_ostream_t sizing = PB_OSTREAM_SIZING;
    return put(w, &sizing, subject) && put_length(out, field, sizing.bytes_written) &&
           (out->callback ? put(w, out, subject) : pb_write(out, NULL, sizing.bytes_written));
}

/* ---- Inputs and outputs ---- */

typedef struct axis_of {
    const nde_model_tensor_info *info;
    int32_t axis;
} axis_of;

static bool put_extent(nde_onnx_writer *w, pb_ostream_t *out, const void *subject)
{
    (void)w;
    const axis_of *at = subject;
    const int64_t extent = at->info->shape ? at->info->shape[at->axis] : NDE_OPEN;
    const char *name = at->info->extent_names ? at->info->extent_names[at->axis] : NULL;
    return extent != NDE_OPEN ? nde_put_integer(out, NDE_FIELD(TensorShapeProto_Dimension, dim_value), extent)
                              : !name || nde_put_string(out, NDE_FIELD(TensorShapeProto_Dimension, dim_param), name);
}

static bool put_shape(nde_onnx_writer *w, pb_ostream_t *out, const void *subject)
{
    const nde_model_tensor_info *info = subject;
    bool ok = true;
    for (int32_t axis = 0; ok && axis < info->ndim; axis++)
        ok = nde_put_message(w, out, NDE_FIELD(TensorShapeProto, dim), put_extent, &(axis_of){info, axis});
    return ok;
}

static bool put_tensor_type(nde_onnx_writer *w, pb_ostream_t *out, const void *subject)
{
    const nde_model_tensor_info *info = subject;
    return nde_put_integer(out, NDE_FIELD(TypeProto_Tensor, elem_type), nde_onnx_number_of(info->dtype)) &&
           nde_put_message(w, out, NDE_FIELD(TypeProto_Tensor, shape), put_shape, info);
}

static bool put_type(nde_onnx_writer *w, pb_ostream_t *out, const void *info)
{
    return nde_put_message(w, out, NDE_FIELD(TypeProto, tensor_type), put_tensor_type, info);
}

bool nde_put_value_info(nde_onnx_writer *w, pb_ostream_t *out, const void *subject)
{
    const nde_model_tensor_info *info = subject;
    return nde_put_string(out, NDE_FIELD(ValueInfoProto, name), info->name) &&
           nde_put_message(w, out, NDE_FIELD(ValueInfoProto, type), put_type, info);
}

/* ---- Nodes ---- */

static bool put_kind(pb_ostream_t *out, nde_onnx_AttributeProto_AttributeType kind)
{
    return nde_put_integer(out, NDE_FIELD(AttributeProto, type), kind);
}

#define KIND(name) nde_onnx_AttributeProto_AttributeType_##name

static bool put_attribute(nde_onnx_writer *w, pb_ostream_t *out, const void *subject)
{
    const nde_setting *setting = subject;
    bool ok = nde_put_string(out, NDE_FIELD(AttributeProto, name), setting->name);
    switch (setting->kind) {
    case NDE_SETTING_INT:
        return ok && nde_put_integer(out, NDE_FIELD(AttributeProto, i), setting->integer) && put_kind(out, KIND(INT));
    case NDE_SETTING_FLOAT:
        return ok && put_float(out, NDE_FIELD(AttributeProto, f), setting->real) && put_kind(out, KIND(FLOAT));
    case NDE_SETTING_STRING:
        return ok && nde_put_string(out, NDE_FIELD(AttributeProto, s), setting->string) && put_kind(out, KIND(STRING));
    case NDE_SETTING_INTS:
        for (int32_t i = 0; ok && i < setting->count; i++)
            ok = nde_put_integer(out, NDE_FIELD(AttributeProto, ints), setting->integers[i]);
        return ok && put_kind(out, KIND(INTS));
    case NDE_SETTING_STRINGS:
        for (int32_t i = 0; ok && i < setting->count; i++)
            ok = nde_put_string(out, NDE_FIELD(AttributeProto, strings), setting->strings[i]);
        return ok && put_kind(out, KIND(STRINGS));
    default:
        return nde_scope_fail(w->scope, NDE_ERROR_UNSUPPORTED, "not supported: attribute %s", setting->name);
    }
}

bool nde_put_node(nde_onnx_writer *w, pb_ostream_t *out, const void *subject)
{
    const nde_model_node *node = subject;
    bool ok = true;
    for (int32_t i = 0; ok && i < node->n_inputs; i++)
        ok = nde_put_string(out, NDE_FIELD(NodeProto, input), node->inputs[i] ? node->inputs[i]->name : "");
    for (int32_t i = 0; ok && i < node->n_outputs; i++)
        ok = nde_put_string(out, NDE_FIELD(NodeProto, output), node->outputs[i] ? node->outputs[i]->name : "");
    ok = ok && (!*node->name || nde_put_string(out, NDE_FIELD(NodeProto, name), node->name)) &&
         nde_put_string(out, NDE_FIELD(NodeProto, op_type), node->type->name);
    for (int32_t i = 0; ok && i < node->n_settings; i++)
        ok = nde_put_message(w, out, NDE_FIELD(NodeProto, attribute), put_attribute, &node->settings[i]);
    return ok;
}

/* ---- Weights ---- */

/* Shape inference reads small tensors, and only from the model's own file. Large ones begin on pages, to be mapped. */
const nde_onnx_weight *nde_add_onnx_weight(nde_onnx_writer *w, const nde_tensor *tensor, nde_array *array)
{
    enum { LEAST_EXTERNAL_BYTES = 1024, PAGE = 4096 };
    nde_onnx_weight *weight = &w->weights[w->n_weights++];
    array = tensor ? tensor->constant : array;
    *weight =
        tensor && tensor->parameter
            ? (nde_onnx_weight){tensor, NULL, tensor->dtype, tensor->ndim, tensor->stored_bits, .shape = tensor->shape}
            : (nde_onnx_weight){NULL, array, array->dtype, array->ndim, .shape = array->shape};
    const int64_t size = nde_extent_over(weight->shape, weight->ndim, UINT64_MAX);
    weight->bytes = weight->bits ? nde_pieces(size, BYTE_BITS / weight->bits) : size * nde_itemsize(weight->dtype);
    weight->offset = weight->bytes < LEAST_EXTERNAL_BYTES ? -1 : nde_round_up(w->external_bytes, PAGE);
    if (weight->offset >= 0)
        w->external_bytes = weight->offset + weight->bytes;
    return weight;
}

bool nde_put_dims(pb_ostream_t *out, const nde_onnx_weight *weight)
{
    bool ok = true;
    for (int32_t axis = 0; ok && axis < weight->ndim; axis++)
        ok = nde_put_integer(out, NDE_FIELD(TensorProto, dims), weight->shape[axis]);
    return ok;
}

/* The first element goes in a byte's lowest bits. */
static nde_array *narrowed(nde_scope *s, const nde_onnx_weight *weight, nde_array *wide)
{
    const int64_t per_byte = BYTE_BITS / weight->bits, n_levels = INT64_C(1) << weight->bits;
    const int64_t least = weight->dtype == NDE_INT8 ? -n_levels / 2 : 0;
    bool fits = true;
    nde_array *held = nde_clip(s, wide, nde_int(s, least), nde_int(s, least + n_levels - 1));
    nde_read(s, nde_all(s, nde_equal(s, held, wide), NDE_ALL_AXES, false), &fits, 1, NDE_BOOL);
    if (!fits)
        return nde_scope_fail(s, NDE_ERROR_DTYPE, "\"%.120s\" is stored in %d bits, which no longer hold its values",
                              weight->parameter->name, weight->bits);
    nde_array *fields =
        nde_bitwise_and(s, nde_astype(s, nde_reshape(s, wide, NDE_SHAPE(-1)), NDE_UINT8), nde_int(s, n_levels - 1));
    fields = nde_pad(s, fields, NDE_SHAPE(0, weight->bytes * per_byte - nde_size(wide)), NDE_PAD_CONSTANT, NULL);
    nde_array *bytes = nde_slice(s, fields, 0, 0, NDE_NONE, per_byte);
    for (int64_t i = 1; i < per_byte; i++)
        bytes = nde_bitwise_or(
            s, bytes,
            nde_bitwise_left_shift(s, nde_slice(s, fields, 0, i, NDE_NONE, per_byte), nde_int(s, i * weight->bits)));
    return bytes;
}

/* One at a time is unpacked, and none becomes a variable. */
bool nde_write_weight(nde_onnx_writer *w, const nde_onnx_weight *weight)
{
    nde_scope *s = w->scope;
    const int64_t mark = s->n_handles;
    nde_array *array = weight->array;
    if (weight->parameter) {
        nde_tensor filled = *weight->parameter;
        filled.constant = filled.variable = NULL;
        nde_fill_parameter(s, &w->model->source->store, &filled);
        nde_array *value = filled.constant ? filled.constant : filled.variable;
        array = nde_scope_hold(s, value);
        nde_release(value);
    }
    if (weight->parameter && weight->bits && weight->bytes > 0)
        array = narrowed(s, weight, array);
    if (nde_scope_is_ok(s) && nde_wait(s, array) != NDE_OK && weight->parameter)
        nde_scope_blame(s, weight->parameter->name);
    const bool ok = nde_scope_is_ok(s) && nde_saving_put_elements(&w->saving, array);
    nde_scope_keep_only(s, mark, NULL);
    return ok;
}

static bool put_entry(nde_onnx_writer *w, pb_ostream_t *out, const void *subject)
{
    (void)w;
    const char *const *pair = (const char *const *)subject;
    return nde_put_string(out, NDE_FIELD(StringStringEntryProto, key), pair[0]) &&
           nde_put_string(out, NDE_FIELD(StringStringEntryProto, value), pair[1]);
}

static bool put_location(nde_onnx_writer *w, pb_ostream_t *out, const nde_onnx_weight *weight)
{
    char offset[24], length[24];
    (void)snprintf(offset, sizeof offset, "%" PRId64, weight->offset);
    (void)snprintf(length, sizeof length, "%" PRId64, weight->bytes);
    const char *const entries[][2] = {{"location", w->location}, {"offset", offset}, {"length", length}};
    bool ok = true;
    for (size_t i = 0; ok && i < sizeof entries / sizeof entries[0]; i++)
        ok = nde_put_message(w, out, NDE_FIELD(TensorProto, external_data), put_entry, (const void *)entries[i]);
    return ok &&
           nde_put_integer(out, NDE_FIELD(TensorProto, data_location), nde_onnx_TensorProto_DataLocation_EXTERNAL);
}

bool nde_put_data(nde_onnx_writer *w, pb_ostream_t *out, const nde_onnx_weight *weight)
{
    if (w->location && weight->offset >= 0)
        return put_location(w, out, weight);
    if (!put_length(out, NDE_FIELD(TensorProto, raw_data), (size_t)weight->bytes))
        return false;
    out->bytes_written += (size_t)weight->bytes;
    return !out->callback || nde_write_weight(w, weight);
}

bool nde_put_named_weight(nde_onnx_writer *w, pb_ostream_t *out, const void *subject)
{
    const nde_named_weight *named = subject;
    return nde_put_dims(out, named->weight) &&
           nde_put_integer(out, NDE_FIELD(TensorProto, data_type), nde_onnx_number_of(named->weight->dtype)) &&
           nde_put_string(out, NDE_FIELD(TensorProto, name), named->name) && nde_put_data(w, out, named->weight);
}
