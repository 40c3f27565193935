/* The outermost message: operator sets, functions and the main graph. */
#include "io/onnx/importer.h"
#include "io/onnx/onnx.h"
#include "model/model.h"

#include <string.h>

const char *nde_onnx_domain(nde_onnx_importer *in, const nde_wire_spans *domain)
{
    const char *name = nde_wire_string(&in->wire, domain->last);
    return strcmp(name, "ai.onnx") == 0 ? "" : name;
}

/* Of two for one domain, the later version counts. */
static void list_opsets(nde_onnx_importer *in, const nde_wire_spans *opsets, nde_name_table *table)
{
    for (const nde_wire_span *span = opsets->first; span; span = span->next) {
        nde_onnx_OperatorSetIdProto opset;
        int64_t *version = nde_wire_allocate(&in->wire, 1, sizeof *version);
        if (!version || !NDE_DECODE(&in->wire, span, OperatorSetIdProto, &opset))
            return;
        const char *domain = nde_onnx_domain(in, &opset.domain);
        int64_t *earlier = nde_look_up(table, domain);
        *version = opset.version;
        if (earlier)
            *earlier = nde_larger(*earlier, *version);
        else
            nde_enter_name(in->scope, in->wire.memory, table, domain, version);
    }
}

static const char *function_key(nde_onnx_importer *in, const char *domain, const char *name,
                                const nde_wire_spans *overload)
{
    return nde_onnx_join(in, nde_onnx_join(in, domain, "\n", name), "\n", nde_wire_string(&in->wire, overload->last));
}

const nde_onnx_function *nde_onnx_find_function(nde_onnx_importer *in, const char *domain, const char *name,
                                                const nde_wire_spans *overload)
{
    return in->functions.count ? nde_look_up(&in->functions, function_key(in, domain, name, overload)) : NULL;
}

static void list_functions(nde_onnx_importer *in, const nde_wire_spans *functions)
{
    for (const nde_wire_span *span = functions->first; span; span = span->next) {
        nde_onnx_function *function = nde_wire_allocate(&in->wire, 1, sizeof *function);
        if (!function || !NDE_DECODE(&in->wire, span, FunctionProto, &function->proto))
            return;
        const nde_onnx_FunctionProto *proto = &function->proto;
        function->name = nde_wire_string(&in->wire, proto->name.last);
        list_opsets(in, &proto->opset_import, &function->opsets);
        nde_onnx_list_attributes(in, &proto->attribute_proto, &function->defaults);
        const char *key = function_key(in, nde_onnx_domain(in, &proto->domain), function->name, &proto->overload);
        if (!nde_enter_name(in->scope, in->wire.memory, &in->functions, key, function))
            nde_scope_fail(in->scope, NDE_ERROR_FORMAT, "function \"%s\" is defined twice",
                           nde_excerpt_of_name(function->name).text);
    }
}

static void read_model(nde_onnx_importer *in, nde_form *form)
{
    nde_onnx_ModelProto model;
    if (!NDE_DECODE(&in->wire, &(nde_wire_span){.size = in->wire.file->bytes}, ModelProto, &model))
        return;
    if (!model.has_graph || model.graph.output.count == 0)
        nde_scope_fail(in->scope, NDE_ERROR_FORMAT, "it has no graph with outputs, so it is no ONNX model");
    list_opsets(in, &model.opset_import, &in->opsets);
    list_functions(in, &model.functions);
    nde_onnx_read_graph(in, &(nde_onnx_place){.form = form}, &model.graph);
    nde_form_sort(in->scope, form);
}

nde_model *nde_import_onnx(nde_scope *s, nde_input_file *file, const char *path, const nde_model_options *options)
{
    enum { LEAST_ALLOWED_BYTES = 512 << 20 };
    nde_form *memory = nde_form_new(s, NULL), *form = nde_form_new(s, NULL);
    nde_onnx_importer *in = nde_form_allocate(s, memory, 1, sizeof *in);
    const struct nde_onnx_skeleton *skeleton = NULL;
    nde_refusals refusals;
    if (in) {
        in->scope = in->wire.scope = s;
        in->wire.file = file;
        in->wire.memory = memory;
        in->wire.bytes_left = LEAST_ALLOWED_BYTES;
        nde_wire_allow(&in->wire, file->bytes);
        in->path = path;
        in->weights_folder = options->weights_folder;
        in->open_file.descriptor = -1;

        const int64_t mark = s->n_handles;
        nde_device *device = s->device;
        s->device = &s->engine->cpu;
        read_model(in, form);
        skeleton = nde_onnx_keep_skeleton(in, form);
        s->device = device;
        nde_scope_keep_only(s, mark, NULL);
        nde_input_file_close(&in->open_file);
        refusals = in->refusals;
    }
    nde_form_free(memory);
    nde_model *model = nde_model_from_form(s, form, in ? &refusals : NULL, options);
    if (model)
        model->source->skeleton = skeleton;
    return model;
}
