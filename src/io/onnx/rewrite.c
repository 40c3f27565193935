/* A model that came from ONNX, written from its skeleton. Fields are copied as they are, but for the marked tensors and
 * the lengths of the messages around those. */
#include "io/onnx/skeleton.h"
#include "io/onnx/wire.h"
#include "io/onnx/writer.h"
#include "model/export/export.h"

#include <pb_decode.h>
#include <string.h>

typedef enum { OTHER, MODEL, FUNCTION, MAIN_GRAPH, GRAPH, NODE, ATTRIBUTE, TENSOR, SPARSE_WEIGHT } message_kind;

static const struct {
    message_kind outer;
    uint32_t field;
    message_kind inner;
} nestings[] = {
    {MODEL, NDE_FIELD(ModelProto, graph), MAIN_GRAPH},
    {MODEL, NDE_FIELD(ModelProto, functions), FUNCTION},
    {FUNCTION, NDE_FIELD(FunctionProto, node), NODE},
    {FUNCTION, NDE_FIELD(FunctionProto, attribute_proto), ATTRIBUTE},
    {GRAPH, NDE_FIELD(GraphProto, node), NODE},
    {GRAPH, NDE_FIELD(GraphProto, initializer), TENSOR},
    {GRAPH, NDE_FIELD(GraphProto, sparse_initializer), SPARSE_WEIGHT},
    {NODE, NDE_FIELD(NodeProto, attribute), ATTRIBUTE},
    {ATTRIBUTE, NDE_FIELD(AttributeProto, t), TENSOR},
    {ATTRIBUTE, NDE_FIELD(AttributeProto, g), GRAPH},
};

typedef struct field {
    uint32_t number;
    message_kind kind;
    int64_t start, content, end;
} field;

typedef struct rewriting {
    const nde_onnx_skeleton *skeleton;
    nde_input_file file; /* of the skeleton's bytes */
    nde_wire wire;
    nde_model_tensor_info *outputs; /* NULL to keep the file's */
    nde_name_table needed;          /* the main graph's tensors; empty if all stay */
} rewriting;

/* How many of some ascending items begin before the offset. Each struct begins with its own. */
static int64_t count_before(const void *items, int64_t count, size_t size, int64_t offset)
{
    int64_t low = 0;
    while (low < count) {
        const int64_t middle = low + (count - low) / 2;
        if (*(const int64_t *)((const char *)items + (size_t)middle * size) < offset)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

/* Of a file's offset, among the skeleton's bytes. */
static int64_t position_of(const nde_onnx_skeleton *skeleton, int64_t offset)
{
    const int64_t n_gaps = count_before(skeleton->gaps, skeleton->n_gaps, sizeof(nde_skeleton_gap), offset);
    const nde_skeleton_gap *gap = n_gaps ? &skeleton->gaps[n_gaps - 1] : NULL;
    return gap ? offset - gap->size_of_earlier - nde_lesser(gap->size, offset - gap->offset) : offset;
}

/* The weight of the first mark in a field, or NULL. */
static const nde_onnx_weight *weight_in(const nde_onnx_writer *w, const field *f)
{
    const nde_onnx_skeleton *skeleton = w->model->source->skeleton;
    const int64_t at = count_before(skeleton->marks, skeleton->n_marks, sizeof(nde_skeleton_mark), f->content);
    return at < skeleton->n_marks && skeleton->marks[at].offset < f->end ? &w->weights[at] : NULL;
}

static bool refuse_damage(nde_onnx_writer *w)
{
    return nde_scope_fail(w->scope, NDE_ERROR_FORMAT, "its file was damaged, or changed while it was being loaded");
}

/* Moves `f`, whose end is at first the message's content, to the next field. False at the end, or with an error. */
static bool next_field(nde_onnx_writer *w, const field *message, field *f)
{
    const nde_onnx_skeleton *skeleton = w->model->source->skeleton;
    if (f->end >= message->end || !nde_scope_is_ok(w->scope))
        return false;
    const int64_t at = position_of(skeleton, f->start = f->end), room = skeleton->n_bytes - at;
    pb_istream_t in = pb_istream_from_buffer(skeleton->bytes + at, (size_t)room);
    pb_wire_type_t type;
    uint64_t length = 0;
    bool is_at_end;
    if (!pb_decode_tag(&in, &type, &f->number, &is_at_end) ||
        !(type == PB_WT_STRING ? pb_decode_varint(&in, &length) : pb_skip_field(&in, type)))
        return refuse_damage(w);
    f->content = f->start + room - (int64_t)in.bytes_left;
    if (f->content > message->end || length > (uint64_t)(message->end - f->content))
        return refuse_damage(w);
    f->end = f->content + (int64_t)length;
    f->kind = OTHER;
    for (size_t i = 0; type == PB_WT_STRING && i < sizeof nestings / sizeof nestings[0]; i++)
        if (nestings[i].outer == (message->kind == MAIN_GRAPH ? GRAPH : message->kind) &&
            nestings[i].field == f->number)
            f->kind = nestings[i].inner;
    return true;
}

static bool copy_field(nde_onnx_writer *w, pb_ostream_t *out, const field *f)
{
    const nde_onnx_skeleton *skeleton = w->model->source->skeleton;
    const int64_t first = position_of(skeleton, f->start);
    return position_of(skeleton, f->end) - first == f->end - f->start
               ? pb_write(out, skeleton->bytes + first, (size_t)(f->end - f->start))
               : refuse_damage(w);
}

static bool put_tensor(nde_onnx_writer *w, pb_ostream_t *out, const void *subject)
{
    const uint32_t replaced = 1U << NDE_FIELD(TensorProto, dims) | 1U << NDE_FIELD(TensorProto, float_data) |
                              1U << NDE_FIELD(TensorProto, int32_data) | 1U << NDE_FIELD(TensorProto, int64_data) |
                              1U << NDE_FIELD(TensorProto, raw_data) | 1U << NDE_FIELD(TensorProto, double_data) |
                              1U << NDE_FIELD(TensorProto, uint64_data) | 1U << NDE_FIELD(TensorProto, external_data) |
                              1U << NDE_FIELD(TensorProto, data_location);
    const field *message = subject;
    const nde_onnx_weight *weight = weight_in(w, message);
    bool ok = nde_put_dims(out, weight), has_data = false;
    for (field f = {.end = message->content}; ok && next_field(w, message, &f);) {
        if (!has_data && f.number >= NDE_FIELD(TensorProto, raw_data))
            ok = has_data = nde_put_data(w, out, weight);
        ok = ok && ((f.number < 32 && replaced >> f.number & 1) || copy_field(w, out, &f));
    }
    return ok && nde_scope_is_ok(w->scope) && (has_data || nde_put_data(w, out, weight));
}

/* ---- The main graph of a model whose outputs or shapes are not the file's ---- */

/* What the table has for the first of a message's strings with that number that it knows. */
static void *look_up_field(nde_onnx_writer *w, const field *message, uint32_t number, const nde_name_table *table)
{
    rewriting *r = w->state;
    void *found = NULL;
    for (field f = {.end = message->content}; !found && next_field(w, message, &f);)
        if (f.number == number)
            found = nde_look_up(
                table, nde_wire_string(&r->wire, &(nde_wire_span){.offset = position_of(r->skeleton, f.content),
                                                                  .size = f.end - f.content}));
    return found;
}

static bool is_dropped(nde_onnx_writer *w, const field *f)
{
    const rewriting *r = w->state;
    if (f->number == NDE_FIELD(GraphProto, output) || f->number == NDE_FIELD(GraphProto, value_info))
        return r->outputs;
    if (r->needed.count == 0)
        return false;
    if (f->kind == TENSOR || f->kind == SPARSE_WEIGHT)
        return weight_in(w, f) && weight_in(w, f)->parameter && weight_in(w, f)->parameter->n_uses == 0;
    if (f->kind == NODE)
        return !look_up_field(w, f, NDE_FIELD(NodeProto, output), &r->needed);
    return f->number == NDE_FIELD(GraphProto, input) &&
           !look_up_field(w, f, NDE_FIELD(ValueInfoProto, name), &r->needed);
}

/* An input that is a parameter whose shape may have changed; otherwise NULL. */
static const nde_model_port *redeclared(nde_onnx_writer *w, const field *f)
{
    const nde_model_source *source = w->model->source;
    const nde_model_port *port = source->has_new_shapes && f->number == NDE_FIELD(GraphProto, input)
                                     ? look_up_field(w, f, NDE_FIELD(ValueInfoProto, name), &source->parameters_by_name)
                                     : NULL;
    return port && !port->tensor->stored_bits ? port : NULL;
}

/* An output that was asked for by its node's name gets a node that gives it that name. */
static bool put_outputs(nde_onnx_writer *w, pb_ostream_t *out)
{
    const rewriting *r = w->state;
    bool ok = true;
    for (int32_t i = 0; ok && r->outputs && i < w->model->n_outputs; i++) {
        nde_tensor *tensor = w->form->outputs[i], *renamed = &(nde_tensor){.name = r->outputs[i].name};
        const nde_model_node identity = {&(nde_node_type){.name = "Identity"},
                                         "",
                                         .inputs = &tensor,
                                         .outputs = &renamed,
                                         .n_inputs = 1,
                                         .n_outputs = 1};
        ok = (strcmp(tensor->name, renamed->name) == 0 ||
              nde_put_message(w, out, NDE_FIELD(GraphProto, node), nde_put_node, &identity)) &&
             nde_put_message(w, out, NDE_FIELD(GraphProto, output), nde_put_value_info, &r->outputs[i]);
    }
    return ok;
}

/* ---- Messages ---- */

static nde_put_fields put_fields;

static bool put_field(nde_onnx_writer *w, pb_ostream_t *out, const field *f)
{
    const nde_onnx_weight *weight = f->kind == OTHER ? NULL : weight_in(w, f);
    if (f->kind == SPARSE_WEIGHT && weight && weight->parameter)
        return nde_put_message(w, out, NDE_FIELD(GraphProto, initializer), nde_put_named_weight,
                               &(nde_named_weight){weight, weight->parameter->name});
    if (weight || f->kind == MAIN_GRAPH)
        return nde_put_message(w, out, f->number, f->kind == TENSOR ? put_tensor : put_fields, f);
    return copy_field(w, out, f);
}

static bool put_fields(nde_onnx_writer *w, pb_ostream_t *out, const void *subject)
{
    const field *message = subject;
    const bool is_main = message->kind == MAIN_GRAPH;
    bool ok = true;
    for (field f = {.end = message->content}; ok && next_field(w, message, &f);) {
        if (is_main && is_dropped(w, &f))
            continue;
        const nde_model_port *port = is_main ? redeclared(w, &f) : NULL;
        ok = port ? nde_put_message(w, out, f.number, nde_put_value_info, &port->info) : put_field(w, out, &f);
    }
    return ok && nde_scope_is_ok(w->scope) && (!is_main || put_outputs(w, out));
}

static bool put_model(nde_onnx_writer *w, pb_ostream_t *out, const void *subject)
{
    (void)subject;
    return put_fields(w, out, &(field){.kind = MODEL, .end = w->model->source->skeleton->file_bytes});
}

/* ---- Preparing ---- */

/* A copy of a form has all its weights in the outermost one, so this asks the form that was imported. */
static bool is_in_main_graph(const nde_onnx_writer *w, const nde_tensor *tensor)
{
    const nde_model_source *source = w->model->source;
    while (source->parent)
        source = source->parent;
    return nde_form_tensor_at(source->form, tensor->id)->form == source->form;
}

static void list_weights(nde_onnx_writer *w, const rewriting *r)
{
    const nde_skeleton_mark *marks = r->skeleton->marks;
    w->weights = nde_form_allocate(w->scope, w->form, r->skeleton->n_marks, sizeof *w->weights);
    for (int64_t i = 0; w->weights && i < r->skeleton->n_marks; i++) {
        const nde_tensor *tensor = marks[i].array ? NULL : nde_form_tensor_at(w->form, marks[i].tensor);
        const bool is_repeat = i > 0 && marks[i].offset == marks[i - 1].offset;
        const bool is_shared = is_repeat || (i + 1 < r->skeleton->n_marks && marks[i].offset == marks[i + 1].offset);
        if (tensor && is_shared && nde_may_have_changed(w->model->source, tensor))
            nde_scope_fail(w->scope, NDE_ERROR_UNSUPPORTED,
                           "not supported: \"%.120s\" may have changed, and other calls of its function share it",
                           tensor->name);
        const bool is_unused = tensor && r->needed.count > 0 && tensor->n_uses == 0 && is_in_main_graph(w, tensor);
        if (is_repeat || is_unused)
            w->weights[w->n_weights++] = (nde_onnx_weight){tensor, .offset = -1};
        else
            nde_add_onnx_weight(w, tensor, marks[i].array);
    }
}

/* The file has no name for what is inside a function. */
static void check_named(nde_onnx_writer *w, const nde_tensor *tensor)
{
    nde_name_table wanted = {0};
    nde_enter_name(w->scope, w->form, &wanted, tensor->name, w);
    const field model = {.kind = MODEL, .end = w->model->source->skeleton->file_bytes};
    for (field graph = {0}; next_field(w, &model, &graph);)
        for (field f = {.end = graph.content}; graph.kind == MAIN_GRAPH && next_field(w, &graph, &f);)
            if (f.kind == NODE && look_up_field(w, &f, NDE_FIELD(NodeProto, output), &wanted))
                return;
    nde_scope_fail(w->scope, NDE_ERROR_UNSUPPORTED, "not supported: output \"%.120s\", which is inside a function",
                   tensor->name);
}

/* A call of a function may take what its nodes do not use, so with functions nothing is dropped. */
static void find_needed(nde_onnx_writer *w, rewriting *r)
{
    for (int32_t i = 0; r->skeleton->has_functions && i < w->form->n_outputs; i++)
        if (w->form->outputs[i]->producer)
            check_named(w, w->form->outputs[i]);
    for (int32_t id = 0; !r->skeleton->has_functions && id < nde_form_tensor_count(w->form); id++) {
        nde_tensor *tensor = nde_form_tensor_at(w->form, id);
        if (tensor->n_uses > 0 && is_in_main_graph(w, tensor))
            nde_enter_name(w->scope, w->form, &r->needed, tensor->name, tensor);
    }
}

bool nde_prepare_from_skeleton(nde_onnx_writer *w)
{
    nde_model *model = w->model;
    const nde_onnx_skeleton *skeleton = model->source->skeleton;
    if (skeleton->has_external_sparse_attribute)
        return nde_scope_fail(w->scope, NDE_ERROR_UNSUPPORTED, "not supported: a sparse attribute with external data");
    w->form = nde_needed_form(w->scope, model);
    rewriting *r = w->state = nde_form_allocate(w->scope, w->form, 1, sizeof *r);
    if (!r)
        return false;
    r->skeleton = skeleton;
    r->file = (nde_input_file){-1, (const char *)skeleton->bytes, skeleton->n_bytes};
    r->wire.scope = w->scope;
    r->wire.file = &r->file;
    r->wire.memory = w->form;
    r->wire.bytes_left = INT64_MAX;
    if (model->has_own_outputs)
        find_needed(w, r);
    if (model->has_own_outputs || model->source->has_new_shapes)
        r->outputs = nde_declare_outputs(w->scope, model, w->form);
    list_weights(w, r);
    w->put_model = put_model;
    return nde_scope_is_ok(w->scope);
}
