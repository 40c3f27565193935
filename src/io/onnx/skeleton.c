#include "io/onnx/skeleton.h"

#include "io/onnx/importer.h"

#include <stdlib.h>

enum { N_DATA_FIELDS = 6 };

typedef struct nde_noted_tensor {
    struct nde_noted_tensor *next;
    nde_skeleton_mark mark;
    const nde_wire_span *data[N_DATA_FIELDS];
} noted_tensor;

static noted_tensor *note(nde_onnx_importer *in, nde_skeleton_mark mark, const nde_onnx_TensorProto *proto)
{
    noted_tensor *noted = nde_wire_allocate(&in->wire, 1, sizeof *noted);
    if (!noted)
        return NULL;
    *noted = !proto ? (noted_tensor){in->noted, .mark = mark}
                    : (noted_tensor){in->noted,
                                     mark,
                                     {proto->raw_data.last, proto->float_data.last, proto->int32_data.last,
                                      proto->int64_data.last, proto->double_data.last, proto->uint64_data.last}};
    return in->noted = noted;
}

void nde_onnx_note_weight(nde_onnx_importer *in, const nde_wire_span *span, const nde_onnx_TensorProto *proto,
                          const nde_tensor *tensor)
{
    if (tensor)
        note(in, (nde_skeleton_mark){span->offset, tensor->id, NULL}, proto);
}

static bool is_in_file(const nde_wire_span *span)
{
    return span && span->offset >= 0 && span->size > 0;
}

static bool is_external(const nde_onnx_TensorProto *proto)
{
    return proto->data_location == nde_onnx_TensorProto_DataLocation_EXTERNAL;
}

/* A small one stays in the skeleton. */
void nde_onnx_note_attribute(nde_onnx_importer *in, const nde_onnx_AttributeProto *proto, nde_array *array)
{
    enum { MOST_KEPT_BYTES = 256 };
    const nde_onnx_TensorProto *t = &proto->t;
    if (proto->type != nde_onnx_AttributeProto_AttributeType_TENSOR) {
        in->has_external_sparse_attribute |=
            is_external(&proto->sparse_tensor.values) || is_external(&proto->sparse_tensor.indices);
        return;
    }
    const nde_wire_span *inside = is_external(t)     ? t->external_data.last
                                  : t->raw_data.last ? t->raw_data.last
                                                     : t->float_data.last;
    if (array && inside && inside->offset > 0 && (is_external(t) || inside->size > MOST_KEPT_BYTES))
        note(in, (nde_skeleton_mark){inside->offset - 1, -1, array}, t);
}

/* Both structs begin with it. */
static int by_offset(const void *a, const void *b)
{
    return (*(const int64_t *)a > *(const int64_t *)b) - (*(const int64_t *)a < *(const int64_t *)b);
}

static int64_t list_gaps(const nde_onnx_importer *in, nde_skeleton_gap *gaps)
{
    int64_t count = 0;
    for (const noted_tensor *noted = in->noted; noted; noted = noted->next)
        for (int i = 0; i < N_DATA_FIELDS; i++) {
            if (gaps && is_in_file(noted->data[i]))
                gaps[count] = (nde_skeleton_gap){noted->data[i]->offset, noted->data[i]->size, 0};
            count += is_in_file(noted->data[i]);
        }
    return count;
}

static void find_gaps(nde_onnx_importer *in, nde_form *form, nde_onnx_skeleton *skeleton)
{
    nde_skeleton_gap *gaps = nde_form_allocate(in->scope, form, list_gaps(in, NULL), sizeof *gaps);
    const int64_t count = gaps ? list_gaps(in, gaps) : 0;
    if (count > 0)
        qsort(gaps, (size_t)count, sizeof *gaps, by_offset);
    int64_t left_out = 0, end = 0;
    for (int64_t i = 0; i < count; i++) {
        if (gaps[i].offset < end)
            continue;
        end = gaps[i].offset + gaps[i].size;
        gaps[i].size_of_earlier = left_out;
        left_out += gaps[i].size;
        gaps[skeleton->n_gaps++] = gaps[i];
    }
    skeleton->gaps = gaps;
    skeleton->n_bytes = skeleton->file_bytes - left_out;
}

static void list_marks(nde_onnx_importer *in, nde_form *form, nde_onnx_skeleton *skeleton)
{
    int64_t count = 0;
    for (const noted_tensor *noted = in->noted; noted; noted = noted->next)
        count++;
    nde_skeleton_mark *marks = nde_form_allocate(in->scope, form, count, sizeof *marks);
    if (!marks)
        return;
    for (const noted_tensor *noted = in->noted; noted; noted = noted->next)
        marks[skeleton->n_marks++] = noted->mark;
    qsort(marks, (size_t)count, sizeof *marks, by_offset);
    skeleton->marks = marks;
}

const nde_onnx_skeleton *nde_onnx_keep_skeleton(nde_onnx_importer *in, nde_form *form)
{
    nde_onnx_skeleton *skeleton = nde_form_allocate(in->scope, form, 1, sizeof *skeleton);
    if (!skeleton)
        return NULL;
    skeleton->file_bytes = in->wire.file->bytes;
    skeleton->has_functions = in->functions.count > 0;
    skeleton->has_external_sparse_attribute = in->has_external_sparse_attribute;
    list_marks(in, form, skeleton);
    find_gaps(in, form, skeleton);
    uint8_t *to = nde_form_allocate(in->scope, form, skeleton->n_bytes, 1);
    skeleton->bytes = to;
    nde_file_fault fault;
    for (int64_t i = 0, at = 0; to && i <= skeleton->n_gaps; i++) {
        const nde_skeleton_gap gap =
            i < skeleton->n_gaps ? skeleton->gaps[i] : (nde_skeleton_gap){.offset = skeleton->file_bytes};
        if (gap.offset > at && !nde_input_file_read(in->wire.file, at, to, gap.offset - at, &fault))
            return nde_wire_fail(&in->wire, &fault);
        to += gap.offset - at;
        at = gap.offset + gap.size;
    }
    return skeleton;
}
