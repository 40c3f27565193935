/* A node's attributes, as settings. */
#include "io/onnx/importer.h"
#include "model/form/node_type.h"

#define KIND(name) nde_onnx_AttributeProto_AttributeType_##name

void nde_onnx_list_attributes(nde_onnx_importer *in, const nde_wire_spans *attributes, nde_name_table *table)
{
    nde_onnx_AttributeProto proto;
    for (nde_wire_span *span = attributes->first; span && NDE_DECODE(&in->wire, span, AttributeProto, &proto);
         span = span->next) {
        const char *name = nde_wire_string(&in->wire, proto.name.last);
        if (!nde_enter_name(in->scope, in->wire.memory, table, name, span))
            nde_scope_fail(in->scope, NDE_ERROR_FORMAT, "attribute %s is given twice", nde_excerpt_of_name(name).text);
    }
}

/* Replaces a reference to a function's attribute with what the call gave, or else the default. Returns the place in
 * which that was written, or NULL if there is neither. */
static const nde_onnx_place *follow(nde_onnx_importer *in, const nde_onnx_place *place, nde_onnx_AttributeProto *proto)
{
    if (!proto->ref_attr_name.last || proto->ref_attr_name.last->size == 0)
        return place;
    if (!place->call)
        return nde_scope_fail(in->scope, NDE_ERROR_FORMAT, "an attribute refers to a function's, outside any function");
    const char *name = nde_wire_string(&in->wire, proto->ref_attr_name.last);
    const nde_wire_span *given = nde_look_up(&place->call->attributes, name);
    const nde_wire_span *fallback = nde_look_up(&place->call->function->defaults, name);
    const nde_onnx_place *found =
        given && NDE_DECODE(&in->wire, given, AttributeProto, proto) ? follow(in, place->call->caller, proto) : NULL;
    return found ? found : fallback && NDE_DECODE(&in->wire, fallback, AttributeProto, proto) ? place : NULL;
}

static void read_numbers(nde_wire *wire, const nde_wire_spans *spans, nde_setting *setting)
{
    const nde_number_kind kind = setting->kind == NDE_SETTING_INTS ? NDE_VARINTS : NDE_FIXED32S;
    const int64_t count = nde_wire_numbers(wire, spans, kind, NULL, 0, 0);
    if (count > INT32_MAX)
        nde_scope_fail(wire->scope, NDE_ERROR_UNSUPPORTED, "an attribute has over %d items", INT32_MAX);
    void *items = count >= 0 ? nde_wire_allocate(wire, count, sizeof(int64_t)) : NULL;
    float *floats = items && kind == NDE_FIXED32S ? nde_wire_allocate(wire, count, sizeof *floats) : NULL;
    if (!items || nde_wire_numbers(wire, spans, kind, floats ? floats : items,
                                   floats ? sizeof *floats : sizeof(int64_t), count) < 0)
        return;
    for (int64_t i = 0; floats && i < count; i++)
        ((double *)items)[i] = floats[i];
    setting->count = (int32_t)count;
    if (floats)
        setting->reals = items;
    else
        setting->integers = items;
}

static void read_strings(nde_wire *wire, const nde_wire_spans *spans, nde_setting *setting)
{
    const char **strings = (const char **)nde_wire_allocate(wire, spans->count, sizeof(char *));
    for (const nde_wire_span *span = spans->first; span && strings; span = span->next)
        strings[setting->count++] = nde_wire_string(wire, span);
    setting->strings = strings;
}

/* False for a kind or a dtype that is refused. */
static bool read_value(nde_onnx_importer *in, nde_form *outer, const nde_onnx_place *place,
                       const nde_onnx_AttributeProto *proto, const nde_model_node *node, nde_setting *setting)
{
    switch (proto->type) {
    case KIND(INT):
        setting->kind = NDE_SETTING_INT;
        setting->integer = proto->i;
        return true;
    case KIND(FLOAT):
        setting->kind = NDE_SETTING_FLOAT;
        setting->real = proto->f;
        return true;
    case KIND(STRING):
        setting->kind = NDE_SETTING_STRING;
        setting->string = nde_wire_string(&in->wire, proto->s.last);
        return true;
    case KIND(INTS):
    case KIND(FLOATS):
        setting->kind = proto->type == KIND(INTS) ? NDE_SETTING_INTS : NDE_SETTING_FLOATS;
        read_numbers(&in->wire, proto->type == KIND(INTS) ? &proto->ints : &proto->floats, setting);
        return true;
    case KIND(STRINGS):
        setting->kind = NDE_SETTING_STRINGS;
        read_strings(&in->wire, &proto->strings, setting);
        return true;
    case KIND(TENSOR):
    case KIND(SPARSE_TENSOR):
        setting->kind = NDE_SETTING_ARRAY;
        setting->array = proto->type == KIND(TENSOR) ? nde_onnx_array(in, &proto->t, NULL)
                                                     : nde_onnx_sparse_array(in, &proto->sparse_tensor);
        nde_onnx_note_attribute(in, proto, setting->array);
        return setting->array;
    case KIND(GRAPH):
        setting->kind = NDE_SETTING_FORM;
        setting->form = nde_form_new(in->scope, outer);
        nde_onnx_read_graph(in, &(nde_onnx_place){.form = setting->form, .outer = place, .call = place->call},
                            &proto->g);
        return true;
    case KIND(TYPE_PROTO): /* only Optional has one, and an optional without a value needs no type */
        setting->kind = NDE_SETTING_INT;
        return true;
    case KIND(UNDEFINED):
        return nde_scope_fail(in->scope, NDE_ERROR_FORMAT, "attribute %s has no type",
                              nde_excerpt_of_name(setting->name).text);
    default:
        nde_add_refusal(&in->refusals, "%s: attribute %s", node->type->name, nde_excerpt_of_name(setting->name).text);
        return false;
    }
}

bool nde_onnx_read_attributes(nde_onnx_importer *in, nde_onnx_place *place, const nde_wire_spans *attributes,
                              nde_model_node *node)
{
    nde_setting *settings = nde_wire_allocate(&in->wire, attributes->count, sizeof *settings);
    nde_onnx_AttributeProto proto;
    bool has_all = true;
    node->settings = settings;
    for (const nde_wire_span *span = attributes->first; span && NDE_DECODE(&in->wire, span, AttributeProto, &proto);
         span = span->next) {
        const char *name = nde_wire_string(&in->wire, proto.name.last);
        const nde_onnx_place *origin = follow(in, place, &proto);
        if (!origin)
            continue;
        nde_setting *setting = &settings[node->n_settings++];
        setting->name = name;
        has_all &= read_value(in, place->form, origin, &proto, node, setting);
    }
    return has_all && nde_scope_is_ok(in->scope);
}
