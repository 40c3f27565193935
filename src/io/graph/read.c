/* Loading a graph. Each node is recorded again through its public call, which checks it. */
#include "graph/graph.h"
#include "io/file.h"
#include "io/graph/values.h"
#include "io/stream/json_members.h"

#include <inttypes.h>
#include <ndengine/graph_files.h>
#include <string.h>

enum { KIND, NAME, NAME_HEX, DTYPE, SHAPE, SPARSE, VALUE, OP, ATTRIBUTES, INPUTS, N_MEMBERS };

static const char *const member_words[N_MEMBERS] = {"kind",   "name",  "name_hex", "dtype",      "shape",
                                                    "sparse", "value", "op",       "attributes", "inputs"};

/* The only kinds of node that may have a member, as bits; 0 for all. */
static const unsigned kinds_with[N_MEMBERS] = {[SPARSE] = 1U << NDE_NODE_INPUT,
                                               [VALUE] = 1U << NDE_NODE_PARAMETER | 1U << NDE_NODE_CONSTANT,
                                               [OP] = 1U << NDE_NODE_OPERATOR,
                                               [ATTRIBUTES] = 1U << NDE_NODE_OPERATOR,
                                               [INPUTS] = 1U << NDE_NODE_OPERATOR};

/* The scope holds them. The limit on a header keeps their count within int32. */
typedef struct handles {
    nde_array **at;
    int32_t count, capacity;
} handles;

typedef struct reader {
    nde_scope *scope;
    nde_file_fault *fault;
    nde_value_loader values;
    handles nodes, inputs, outputs;
    json_t *members[N_MEMBERS]; /* of the node in hand */
    int32_t n_sections;         /* of the graph, so far */
} reader;

#define REFUSE(r, ...) nde_file_fail((r)->fault, NDE_ERROR_FORMAT, __VA_ARGS__)

static bool push(reader *r, handles *list, nde_array *handle)
{
    if (list->count == list->capacity) {
        const int32_t capacity = 2 * list->count + 8;
        nde_array **at = (nde_array **)nde_realloc((void *)list->at, (size_t)capacity * sizeof(nde_array *));
        if (!at)
            return nde_file_fail_memory(r->fault);
        *list = (handles){at, list->count, capacity};
    }
    list->at[list->count++] = handle;
    return true;
}

static nde_excerpt excerpt_of(const json_t *string)
{
    return nde_excerpt_of(json_string_value(string), json_string_length(string));
}

static nde_array *earlier_node(const reader *r, const json_t *value)
{
    const int64_t position = json_is_integer(value) ? json_integer_value(value) : -1;
    return position >= 0 && position < r->nodes.count ? r->nodes.at[position] : NULL;
}

/* ---- One node ---- */

static bool take_input(nde_json_text *text, void *context)
{
    reader *r = context;
    json_t *value = nde_json_take_value(text);
    if (!value)
        return false;
    nde_array *input = json_is_object(value) ? nde_json_to_weak(r->scope, value) : earlier_node(r, value);
    json_decref(value);
    if (!nde_scope_is_ok(r->scope))
        return nde_file_fail_as_content(r->fault, r->scope);
    return input ? push(r, &r->inputs, input)
                 : REFUSE(r, "input %d is neither an earlier node nor a scalar", r->inputs.count);
}

static bool take_member(nde_json_text *text, const json_t *key, void *context)
{
    reader *r = context;
    const int32_t member = nde_json_to_word(key, member_words, N_MEMBERS);
    if (member < 0 || r->members[member])
        return REFUSE(r, "\"%s\" is %s", excerpt_of(key).text, member < 0 ? "unknown" : "repeated");
    /* There may be any number of inputs, so they are taken one by one. */
    r->members[member] = member == INPUTS ? json_true() : nde_json_take_value(text);
    return member == INPUTS ? nde_json_walk_list(text, take_input, r) : r->members[member] != NULL;
}

/* `attributes` has room for each of the operator's, and `room` for all the lists. */
static bool parse_attributes(reader *r, const nde_op *op, nde_attribute *attributes, int32_t *count, int64_t *room)
{
    for (const nde_attribute_spec *spec = op->attributes; spec && spec->described.name; spec++) {
        const json_t *value = json_object_get(r->members[ATTRIBUTES], spec->described.name);
        if (!value)
            continue;
        attributes[*count] = (nde_attribute){.name = spec->described.name, .type = spec->described.type};
        if (!nde_json_to_attribute(value, &attributes[(*count)++], room))
            return REFUSE(r, "%s: attribute \"%s\" has the wrong type", op->name, spec->described.name);
        room += json_array_size(value);
    }
    return (size_t)*count == json_object_size(r->members[ATTRIBUTES]) ||
           REFUSE(r, "%s: an attribute is unknown", op->name);
}

static bool invoke(reader *r, const nde_op *op, nde_array **symbol)
{
    json_t *given = r->members[ATTRIBUTES];
    if (given && !json_is_object(given))
        return REFUSE(r, "its attributes are not an object");
    size_t n_integers = 0, n_attributes = (size_t)nde_operator_attribute_count(op);
    for (void *at = json_object_iter(given); at; at = json_object_iter_next(given, at))
        n_integers += json_array_size(json_object_iter_value(at));
    nde_attribute *attributes = nde_malloc(n_attributes * sizeof *attributes + (n_integers + 1) * sizeof(int64_t));
    int32_t count = 0;
    const bool ok = attributes ? parse_attributes(r, op, attributes, &count, (int64_t *)(attributes + n_attributes))
                               : nde_file_fail_memory(r->fault);
    nde_array *results[NDE_MAX_RESULTS] = {0};
    if (ok)
        nde_invoke_operator(r->scope, op, r->inputs.at, r->inputs.count, attributes, count, results, NDE_MAX_RESULTS);
    *symbol = results[0];
    nde_free(attributes);
    return ok;
}

static bool record_operator(reader *r, const char *name, nde_array **symbol)
{
    const char *word = nde_json_text_of(r->members[OP]);
    const nde_op *op = word && strcmp(word, nde_result_op.name) == 0 ? &nde_result_op : nde_operator_find(word);
    if (!op)
        return REFUSE(r, "the operator \"%s\" is unknown", excerpt_of(r->members[OP]).text);
    /* A formula is recorded as its parts, and with no symbol an operator would run. */
    bool has_symbol = false;
    for (int32_t i = 0; i < r->inputs.count; i++)
        has_symbol |= nde_node_of(r->inputs.at[i]) != NULL;
    if (op->expand || !has_symbol)
        return REFUSE(r, "%s: %s", op->name, op->expand ? "this operator is never a node" : "no input is a node");
    if (name[0] && op != &nde_alias_op)
        return REFUSE(r, "%s: of the operators, only alias has a name", op->name);
    if (!invoke(r, op, symbol))
        return false;
    if (name[0] && *symbol)
        *symbol = nde_named(r->scope, name, r->inputs.at[0]);
    return true;
}

static bool record_holder(reader *r, nde_node_kind kind, const char *name, nde_array **symbol)
{
    nde_array *value = nde_load_value(&r->values, r->members[VALUE], r->nodes.at, r->nodes.count);
    if (value)
        *symbol = (kind == NDE_NODE_PARAMETER ? nde_parameter : nde_constant)(r->scope, name, value);
    return value;
}

static bool check_result(reader *r, const nde_array *symbol, nde_dtype dtype, const int64_t *shape, int32_t ndim)
{
    bool suits = symbol->dtype == dtype && nde_shapes_agree(symbol->shape, symbol->ndim, shape, ndim);
    return suits || REFUSE(r, "it is %s %s, but the file says %s %s", nde_dtype_name(symbol->dtype),
                           NDE_SHAPE_TEXT(symbol), nde_dtype_name(dtype), NDE_LIST_TEXT(shape, ndim));
}

static bool record_node(reader *r, const char *name)
{
    json_t *const *members = r->members;
    int64_t shape[NDE_MAX_NDIM];
    const nde_node_kind kind = nde_json_to_word(members[KIND], nde_kind_words, NDE_NODE_OPERATOR + 1);
    const nde_dtype dtype = nde_json_to_dtype(members[DTYPE]);
    const int32_t ndim = nde_json_to_shape(members[SHAPE], shape);
    if (kind < 0 || dtype < 0 || ndim < 0)
        return REFUSE(r, "its %s is missing or bad", member_words[kind < 0 ? KIND : dtype < 0 ? DTYPE : SHAPE]);
    for (int member = 0; member < N_MEMBERS; member++)
        if (members[member] && kinds_with[member] && !(kinds_with[member] >> kind & 1))
            return REFUSE(r, "no %s has \"%s\"", nde_kind_words[kind], member_words[member]);
    if (members[SPARSE] && !json_is_boolean(members[SPARSE]))
        return REFUSE(r, "\"sparse\" is neither true nor false");

    nde_array *symbol = NULL;
    if (kind == NDE_NODE_INPUT)
        symbol = (json_is_true(members[SPARSE]) ? nde_sparse_input : nde_input)(r->scope, name, dtype, shape, ndim);
    else if (kind == NDE_NODE_OPERATOR ? !record_operator(r, name, &symbol) : !record_holder(r, kind, name, &symbol))
        return false;
    if (!symbol)
        return nde_file_fail_as_content(r->fault, r->scope);
    return check_result(r, symbol, dtype, shape, ndim) && push(r, &r->nodes, symbol);
}

static bool record_named_node(reader *r)
{
    const json_t *hex = r->members[NAME_HEX];
    char *bytes = hex ? nde_malloc(json_string_length(hex) / 2 + 1) : NULL;
    if (hex && !bytes)
        return nde_file_fail_memory(r->fault);
    const char *name = r->members[NAME] ? nde_json_text_of(r->members[NAME]) : "";
    if (hex)
        name = !r->members[NAME] && nde_json_to_bytes(hex, bytes) ? bytes : NULL;
    const bool ok = name ? record_node(r, name) : REFUSE(r, "its name is not one string without a NUL");
    nde_free(bytes);
    return ok;
}

static bool take_node(nde_json_text *text, void *context)
{
    reader *r = context;
    r->inputs.count = 0;
    const bool ok = nde_json_walk_object(text, take_member, r) && record_named_node(r);
    for (int member = 0; member < N_MEMBERS; member++) {
        json_decref(r->members[member]);
        r->members[member] = NULL;
    }
    return ok || nde_file_blame_part(r->fault, "node %d", r->nodes.count);
}

/* ---- The graph ---- */

static bool take_output(nde_json_text *text, void *context)
{
    reader *r = context;
    json_t *value = nde_json_take_value(text);
    if (!value)
        return false;
    nde_array *output = earlier_node(r, value);
    json_decref(value);
    return output ? push(r, &r->outputs, output)
                  : REFUSE(r, "output %d is not one of the %d nodes", r->outputs.count, r->nodes.count);
}

static bool take_version(nde_json_text *text, reader *r)
{
    json_t *value = nde_json_take_value(text);
    if (!value)
        return false;
    const int64_t version = json_integer_value(value);
    const bool is_integer = json_is_integer(value);
    json_decref(value);
    if (!is_integer)
        return REFUSE(r, "the graph's version is not an integer");
    return (version >= 1 && version <= NDE_GRAPH_VERSION) ||
           REFUSE(r, "the graph has version %" PRId64 ", and this library knows only 1 to %d", version,
                  NDE_GRAPH_VERSION);
}

enum { VERSION, NODES, OUTPUTS, N_SECTIONS };

static bool refuse_sections(reader *r)
{
    return REFUSE(r, "a graph has \"version\", \"nodes\" and \"outputs\", in that order");
}

static bool take_section(nde_json_text *text, const json_t *key, void *context)
{
    reader *r = context;
    const int32_t section = nde_json_to_word(key, (const char *[]){"version", "nodes", "outputs"}, N_SECTIONS);
    if (section != r->n_sections++)
        return refuse_sections(r);
    return section == VERSION ? take_version(text, r)
                              : nde_json_walk_list(text, section == NODES ? take_node : take_output, r);
}

static nde_graph *read_graph(reader *r)
{
    const char *json = nde_file_metadata(r->values.file, NDE_GRAPH_METADATA_KEY);
    if (!json) {
        REFUSE(r, "it has arrays, but no graph");
        return NULL;
    }
    nde_json_text text = {json, json, json + strlen(json), r->fault};
    r->values.loaded = (nde_array **)nde_calloc((size_t)(nde_file_count(r->values.file) + 1) * sizeof(nde_array *));
    if (!(r->values.loaded || nde_file_fail_memory(r->fault)) || !nde_json_walk_object(&text, take_section, r) ||
        !nde_json_expect_end(&text) || !(r->n_sections == N_SECTIONS || refuse_sections(r)))
        return NULL;
    nde_graph *graph = nde_graph_create(r->scope, r->outputs.at, r->outputs.count);
    if (!graph)
        nde_file_fail_as_content(r->fault, r->scope);
    return graph;
}

nde_graph *nde_file_load_graph(nde_scope *s, nde_file *file)
{
    if (!nde_scope_enter(s, "graph_load"))
        return NULL;
    if (!file)
        return nde_scope_fail(s, NDE_ERROR_ARGUMENT, "graph_load: the file is NULL");
    nde_file_fault fault;
    reader r = {s, &fault, .values = {.scope = s, .file = file, .fault = &fault}};
    const int64_t mark = s->n_handles;
    nde_graph *graph = read_graph(&r);
    nde_scope_keep_only(s, mark, graph ? graph->object.handle : NULL);
    nde_free((void *)r.values.loaded);
    nde_free((void *)r.nodes.at);
    nde_free((void *)r.inputs.at);
    nde_free((void *)r.outputs.at);
    return graph ? graph : nde_file_report(s, "graph_load", nde_file_path(file), &fault);
}

nde_graph *nde_graph_load(nde_scope *s, const char *path, const nde_load_options *options)
{
    nde_file *file = nde_file_open(s, path, options);
    nde_graph *graph = nde_file_load_graph(s, file);
    nde_file_close(file);
    return graph;
}
