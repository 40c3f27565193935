#include "io/mxnet/symbol.h"

#include "io/stream/file_limits.h"
#include "io/stream/json_members.h"

#include <stdio.h>
#include <string.h>

/* The version of a file that has none, and the first in which argmax's axis of -1 is the last and not all. */
enum { UNVERSIONED = 800, NEGATIVE_ARGMAX_AXES = 905 };

typedef struct reader {
    nde_scope *scope;
    nde_form *memory;
    nde_mxnet_symbol *symbol;
    nde_mxnet_node *node; /* that is being read */
    bool has_param;       /* then its other attributes are the user's own notes */
    int64_t version;
} reader;

#define REFUSE(text, ...) nde_file_fail((text)->fault, NDE_ERROR_FORMAT, __VA_ARGS__)

const char *nde_mxnet_join(nde_scope *s, nde_form *memory, const char *first, const char *second)
{
    const size_t size = strlen(first) + strlen(second) + 1;
    char *joined = nde_form_allocate(s, memory, (int64_t)size, 1);
    if (joined)
        snprintf(joined, size, "%s%s", first, second);
    return joined;
}

/* The list, with room for one more. It moves whenever its count is a power of two. */
static void *grown(reader *r, void *items, int32_t count, size_t size)
{
    if (count & (count - 1))
        return items;
    void *larger = nde_form_allocate(r->scope, r->memory, count ? 2 * (int64_t)count : 1, size);
    return larger && count ? memcpy(larger, items, (size_t)count * size) : larger;
}

static bool is(const json_t *key, const char *word)
{
    return json_string_length(key) == strlen(word) && strcmp(json_string_value(key), word) == 0;
}

static const char *keep_string(nde_json_text *text, reader *r, const json_t *value, const char *what)
{
    if (json_is_string(value) && strlen(json_string_value(value)) == json_string_length(value))
        return nde_mxnet_join(r->scope, r->memory, json_string_value(value), "");
    REFUSE(text, "%s is not a string, or has a NUL", what);
    return NULL;
}

static const char *take_string(nde_json_text *text, reader *r, const char *what)
{
    json_t *value = nde_json_take_value(text);
    const char *string = value ? keep_string(text, r, value, what) : NULL;
    json_decref(value);
    return string;
}

static bool is_position(const json_t *value)
{
    return json_is_integer(value) && json_integer_value(value) >= 0 && json_integer_value(value) <= INT32_MAX;
}

/* A third number counts the writes to a variable, which only training makes. */
static bool take_entry(nde_json_text *text, reader *r, nde_mxnet_entry **entries, int32_t *count)
{
    json_t *value = nde_json_take_value(text);
    if (!value)
        return false;
    const json_t *node = json_array_get(value, 0), *output = json_array_get(value, 1);
    const bool is_sound = is_position(node) && is_position(output) && json_array_size(value) <= 3;
    const nde_mxnet_entry entry = {(int32_t)json_integer_value(node), (int32_t)json_integer_value(output)};
    json_decref(value);
    if (!is_sound)
        return REFUSE(text, "a reference is not the numbers of a node and of its output");
    *entries = grown(r, *entries, *count, sizeof entry);
    if (*entries)
        (*entries)[(*count)++] = entry;
    return *entries;
}

static bool take_input(nde_json_text *text, void *context)
{
    reader *r = context;
    return take_entry(text, r, &r->node->inputs, &r->node->n_inputs);
}

static bool take_head(nde_json_text *text, void *context)
{
    reader *r = context;
    return take_entry(text, r, &r->symbol->heads, &r->symbol->n_heads);
}

static bool take_attribute(nde_json_text *text, const json_t *key, void *context)
{
    reader *r = context;
    nde_mxnet_node *node = r->node;
    const char *name = keep_string(text, r, key, "an attribute's name");
    const char *value = name ? take_string(text, r, "an attribute's value") : NULL;
    node->attributes = value ? grown(r, node->attributes, node->n_attributes, sizeof *node->attributes) : NULL;
    if (node->attributes)
        node->attributes[node->n_attributes++] = (nde_mxnet_attribute){.key = name, .value = value};
    return node->attributes;
}

static bool take_node_member(nde_json_text *text, const json_t *key, void *context)
{
    reader *r = context;
    if (is(key, "op"))
        return (r->node->op = take_string(text, r, "its operator")) != NULL;
    if (is(key, "name"))
        return (r->node->name = take_string(text, r, "its name")) != NULL;
    if (is(key, "inputs"))
        return nde_json_walk_list(text, take_input, r);
    if (is(key, "param")) {
        r->has_param = true;
        r->node->n_attributes = 0;
        return nde_json_walk_object(text, take_attribute, r);
    }
    if (is(key, "attrs") || (is(key, "attr") && !r->has_param))
        return nde_json_walk_object(text, take_attribute, r);
    return nde_json_skip_value(text);
}

static nde_mxnet_node *add_node(reader *r)
{
    nde_mxnet_symbol *symbol = r->symbol;
    symbol->nodes = grown(r, symbol->nodes, symbol->n_nodes, sizeof *symbol->nodes);
    return symbol->nodes ? &symbol->nodes[symbol->n_nodes++] : NULL;
}

static bool check_node(nde_json_text *text, nde_mxnet_node *node, int32_t position)
{
    if (!node->op || !node->name)
        return REFUSE(text, "it lacks an operator or a name");
    if (strcmp(node->op, "null") == 0)
        node->op = NULL;
    if (!node->op && (node->n_inputs > 0 || !node->name[0]))
        return REFUSE(text, "a variable has a name, and no inputs");
    for (int32_t i = 0; i < node->n_inputs; i++)
        if (node->inputs[i].node >= position)
            return REFUSE(text, "'%s' reads node %d, which is not before it: a cycle, or a bad reference",
                          nde_excerpt_of_name(node->name).text, node->inputs[i].node);
    return true;
}

static bool take_node(nde_json_text *text, void *context)
{
    reader *r = context;
    const int32_t position = r->symbol->n_nodes;
    if (position == NDE_MAX_MODEL_NODES)
        return REFUSE(text, "its nodes are over the limit of %d", NDE_MAX_MODEL_NODES);
    r->node = add_node(r);
    r->has_param = false;
    return (r->node && nde_json_walk_object(text, take_node_member, r) && check_node(text, r->node, position)) ||
           nde_file_blame_part(text->fault, "node %d", position);
}

/* Such as "mxnet_version": ["int", 10901]. */
static bool take_property(nde_json_text *text, const json_t *key, void *context)
{
    reader *r = context;
    if (!is(key, "mxnet_version") && !is(key, "is_np_shape"))
        return nde_json_skip_value(text);
    json_t *value = nde_json_take_value(text);
    if (!value)
        return false;
    const int64_t number = json_integer_value(json_array_get(value, 1));
    json_decref(value);
    if (is(key, "mxnet_version"))
        r->version = number;
    else
        r->symbol->has_numpy_shapes = number != 0;
    return true;
}

static bool take_section(nde_json_text *text, const json_t *key, void *context)
{
    if (is(key, "nodes"))
        return nde_json_walk_list(text, take_node, context);
    if (is(key, "heads"))
        return nde_json_walk_list(text, take_head, context);
    return is(key, "attrs") ? nde_json_walk_object(text, take_property, context) : nde_json_skip_value(text);
}

static bool check_heads(nde_json_text *text, const nde_mxnet_symbol *symbol)
{
    if (symbol->n_nodes == 0 || symbol->n_heads == 0)
        return REFUSE(text, "it has no \"nodes\" or no \"heads\"");
    for (int32_t i = 0; i < symbol->n_heads; i++)
        if (symbol->heads[i].node >= symbol->n_nodes)
            return REFUSE(text, "output %d is of node %d, but there are only %d", i, symbol->heads[i].node,
                          symbol->n_nodes);
    return true;
}

static bool add_implied_variable(reader *r, int32_t user, const char *suffix)
{
    nde_mxnet_node *variable = add_node(r);
    if (!variable)
        return false;
    nde_mxnet_node *node = &r->symbol->nodes[user];
    variable->name = nde_mxnet_join(r->scope, r->memory, node->name, suffix);
    node->inputs = variable->name ? grown(r, node->inputs, node->n_inputs, sizeof *node->inputs) : NULL;
    if (node->inputs)
        node->inputs[node->n_inputs++] = (nde_mxnet_entry){.node = r->symbol->n_nodes - 1};
    return node->inputs;
}

static bool upgrade(reader *r, int32_t position)
{
    const nde_mxnet_node *node = &r->symbol->nodes[position];
    const char *op = node->op ? node->op : "";
    if (r->version < NEGATIVE_ARGMAX_AXES && (strcmp(op, "argmax") == 0 || strcmp(op, "argmin") == 0))
        for (int32_t i = 0; i < node->n_attributes; i++)
            if (strcmp(node->attributes[i].key, "axis") == 0 && strcmp(node->attributes[i].value, "-1") == 0)
                node->attributes[i].value = "None";
    /* Before 0.9, the statistics were not nodes. */
    if (strcmp(op, "BatchNorm") == 0 && node->n_inputs == 3)
        return add_implied_variable(r, position, "_moving_mean") && add_implied_variable(r, position, "_moving_var");
    return true;
}

/* The parser takes all JSON for a header. */
static bool report(nde_scope *s, const nde_file_fault *fault)
{
    static const char header[] = "bad header: ";
    const char *cause = fault->cause, *found = strstr(cause, header);
    nde_scope_fail(s, fault->status, "%s%.*s%s", fault->status == NDE_ERROR_FORMAT ? "not a sound MXNet symbol: " : "",
                   found ? (int)(found - cause) : 0, cause, found ? found + strlen(header) : cause);
    return false;
}

bool nde_read_mxnet_symbol(nde_scope *s, nde_form *memory, const char *text, size_t size, nde_mxnet_symbol *symbol)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    *symbol = (nde_mxnet_symbol){0};
    nde_file_fault fault = {.status = NDE_ERROR_MEMORY};
    nde_json_text json = {text, text, text + size, &fault};
    reader r = {s, memory, symbol, .version = UNVERSIONED};
    nde_json_accept(&json, byte_order_mark);
    bool ok = size <= NDE_MAX_HEADER_BYTES || REFUSE(&json, "it is over the limit of %d bytes", NDE_MAX_HEADER_BYTES);
    ok =
        ok && nde_json_walk_object(&json, take_section, &r) && nde_json_expect_end(&json) && check_heads(&json, symbol);
    for (int32_t i = 0; ok && i < symbol->n_nodes; i++)
        ok = upgrade(&r, i);
    return ok || report(s, &fault);
}
