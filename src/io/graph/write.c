/* Saving a graph. Jansson is given one node at a time, since a tree of them all takes ten times the text's size. */
#include "base/integers.h"
#include "base/text.h"
#include "base/utf8.h"
#include "graph/graph.h"
#include "io/graph/values.h"
#include "io/stream/file_limits.h"
#include "io/stream/options.h"

#include <inttypes.h>
#include <ndengine/graph_files.h>
#include <string.h>

/* Both take over the value, and accept NULL as a failure. */
static bool set(json_t *object, const char *key, json_t *value)
{
    return json_object_set_new_nocheck(object, key, value) == 0;
}

static json_t *if_whole(json_t *value, bool is_whole)
{
    if (!is_whole)
        json_decref(value);
    return is_whole ? value : NULL;
}

static json_t *json_of_inputs(const nde_graph *graph, int64_t position)
{
    const nde_object *node = &nde_node_at(graph, position)->object;
    const int64_t *inputs = graph->inputs + graph->nodes[position].first_input;
    json_t *list = json_array();
    bool ok = list;
    for (int64_t i = 0; ok && i < node->n_parts; i++)
        ok = json_array_append_new(list, inputs[i] == NDE_NOWHERE ? nde_json_of_weak(node->parts[i])
                                                                  : json_integer(inputs[i])) == 0;
    return if_whole(list, ok);
}

/* Defaults too, so that a file never depends on them. */
static json_t *json_of_attributes(const nde_node *node)
{
    json_t *object = json_object();
    bool ok = object;
    for (const nde_attribute_spec *spec = node->op->attributes; ok && spec->described.name; spec++) {
        const nde_attribute attribute = nde_get_attribute(node->attributes, spec);
        ok = set(object, attribute.name, nde_json_of_attribute(&attribute));
    }
    return if_whole(object, ok);
}

static bool set_name(json_t *object, const char *name)
{
    return !name[0] || (nde_is_utf8(name, strlen(name)) ? set(object, "name", json_string_nocheck(name))
                                                        : set(object, "name_hex", nde_json_of_hex(name)));
}

static json_t *json_of_node(const nde_graph *graph, int64_t position, const nde_value_plan *plan, int64_t *n_held)
{
    const nde_node *node = nde_node_at(graph, position);
    const nde_array *symbol = node->object.handle;
    json_t *object = json_object();
    bool ok =
        object && set(object, "kind", json_string_nocheck(nde_kind_words[node->kind])) && set_name(object, node->name);
    if (node->op)
        ok = ok && set(object, "op", json_string_nocheck(node->op->name)) &&
             set(object, "inputs", json_of_inputs(graph, position)) &&
             (!node->op->attributes || set(object, "attributes", json_of_attributes(node)));
    else if (node->kind != NDE_NODE_INPUT)
        ok = ok && set(object, "value", nde_json_of_value(plan, (*n_held)++));
    else if (node->object.sparse_rules)
        ok = ok && set(object, "sparse", json_true());
    return if_whole(object, ok && set(object, "dtype", json_string_nocheck(nde_dtype_name(symbol->dtype))) &&
                                set(object, "shape", nde_json_of_shape(symbol)));
}

static bool add_node(nde_text *text, const char *before, json_t *node)
{
    char few[512];
    const size_t size = node ? json_dumpb(node, few, sizeof few, JSON_COMPACT) : 0;
    char *spelled = size <= sizeof few ? few : nde_malloc(size);
    const bool ok = size > 0 && spelled && (spelled == few || json_dumpb(node, spelled, size, JSON_COMPACT) == size);
    if (ok)
        nde_text_add(text, "%s%.*s", before, (int)nde_lesser((int64_t)size, NDE_MAX_HEADER_BYTES), spelled);
    if (spelled != few)
        nde_free(spelled);
    json_decref(node);
    return ok;
}

static bool spell_graph(nde_text *text, const nde_graph *graph, const nde_value_plan *plan, nde_file_fault *fault)
{
    nde_text_add(text, "{\"version\":%d,\"nodes\":[", NDE_GRAPH_VERSION);
    for (int64_t i = 0, n_held = 0; i < graph->n_nodes; i++) {
        if (!add_node(text, i ? "," : "", json_of_node(graph, i, plan, &n_held)))
            return nde_file_fail_memory(fault);
        if (text->length > NDE_MAX_HEADER_BYTES)
            return nde_file_fail(fault, NDE_ERROR_ARGUMENT, "its %" PRId64 " nodes are over the limit of %d bytes",
                                 graph->n_nodes, NDE_MAX_HEADER_BYTES);
    }
    nde_text_add(text, "],\"outputs\":[");
    for (int64_t i = 0; i < graph->object.n_parts; i++)
        nde_text_add(text, "%s%" PRId64, i ? "," : "", nde_graph_position(graph, graph->object.parts[i]));
    nde_text_add(text, "]}");
    return !text->failed || nde_file_fail_memory(fault);
}

/* The arguments of nde_save. */
typedef struct graph_saving {
    int64_t mark;
    nde_save_options options;
    nde_value_plan plan;
    nde_text text;
    const char **metadata; /* the keys, and then the values */
} graph_saving;

/* nde_save finds what is NULL, and a key that repeats ours. */
static bool add_metadata(graph_saving *saving, nde_file_fault *fault)
{
    nde_save_options *options = &saving->options;
    const int64_t count = options->metadata_count;
    if (count < 0 || count >= NDE_MAX_FILE_ARRAYS)
        return nde_file_fail(fault, NDE_ERROR_ARGUMENT, "the count of metadata keys is %" PRId64 ", not 0 to %d", count,
                             NDE_MAX_FILE_ARRAYS - 1);
    const char **keys = saving->metadata = (const char **)nde_malloc(2 * (size_t)(count + 1) * sizeof(char *));
    if (!keys)
        return nde_file_fail_memory(fault);
    const char **values = keys + count + 1;
    for (int64_t i = 0; i < count; i++) {
        keys[i] = options->metadata_keys ? options->metadata_keys[i] : NULL;
        values[i] = options->metadata_values ? options->metadata_values[i] : NULL;
    }
    keys[count] = NDE_GRAPH_METADATA_KEY;
    values[count] = saving->text.data;
    options->metadata_keys = keys;
    options->metadata_values = values;
    options->metadata_count++;
    return true;
}

static void prepare(nde_scope *s, graph_saving *saving, const char *path, const nde_graph *graph,
                    const nde_save_options *options)
{
    const char *call = "graph_save";
    saving->mark = s->n_handles;
    if (!nde_check_graph(s, call, graph) || !nde_copy_options(s, call, &saving->options, sizeof *options, options))
        return;
    nde_file_fault fault;
    bool ok = !saving->options.format || saving->options.format == NDE_FILE_SAFETENSORS ||
              nde_file_fail(&fault, NDE_ERROR_ARGUMENT, "only .safetensors can hold a graph");
    saving->options.size = sizeof *options;
    saving->options.format = NDE_FILE_SAFETENSORS;
    if (!ok || !nde_plan_values(s, graph, &saving->plan, &fault) ||
        !spell_graph(&saving->text, graph, &saving->plan, &fault) || !add_metadata(saving, &fault))
        nde_file_report(s, call, path, &fault);
}

static void clean_up(nde_scope *s, graph_saving *saving)
{
    nde_scope_keep_only(s, saving->mark, NULL);
    nde_free_value_plan(&saving->plan);
    nde_free(saving->text.data);
    nde_free((void *)saving->metadata);
}

nde_status nde_graph_save(nde_scope *s, const char *path, nde_graph *graph, const nde_save_options *options)
{
    if (!nde_scope_enter(s, "graph_save"))
        return nde_scope_status(s);
    graph_saving saving = {0};
    prepare(s, &saving, path, graph, options);
    const nde_value_plan *plan = &saving.plan;
    nde_save(s, path, (const char *const *)plan->names, plan->tensors, plan->n_tensors, &saving.options);
    clean_up(s, &saving);
    return nde_scope_status(s);
}

void *nde_graph_save_memory(nde_scope *s, size_t *size, nde_graph *graph, const nde_save_options *options)
{
    if (size)
        *size = 0;
    if (!nde_scope_enter(s, "graph_save"))
        return NULL;
    graph_saving saving = {0};
    prepare(s, &saving, NULL, graph, options);
    const nde_value_plan *plan = &saving.plan;
    void *data =
        nde_save_memory(s, size, (const char *const *)plan->names, plan->tensors, plan->n_tensors, &saving.options);
    clean_up(s, &saving);
    return data;
}
