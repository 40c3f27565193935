/* A graph in Graphviz's DOT language. */
#include "base/integers.h"
#include "base/text.h"
#include "base/utf8.h"
#include "graph/graph.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* XML, and so SVG, has no U+FFFE or U+FFFF. */
static bool suits_a_label(uint32_t code)
{
    return nde_is_printable(code) && code != 0xfffe && code != 0xffff;
}

/* Graphviz reads backslashes and HTML entities in a label. What is not printable is shown as \xNN. */
static void add_escaped(nde_text *text, const char *name)
{
    for (const char *at = name, *end = name + strlen(name); at < end;) {
        uint32_t code = 0;
        const int length = (int)nde_decode_utf8(at, (size_t)(end - at), &code);
        if (*at == '"' || *at == '\\')
            nde_text_add(text, "\\%c", *at);
        else if (*at == '&')
            nde_text_add(text, "&amp;");
        else if (length == 0 || !suits_a_label(code))
            for (int i = 0; i < nde_larger(length, 1); i++)
                nde_text_add(text, "\\\\x%02x", (unsigned char)at[i]);
        else
            nde_text_add(text, "%.*s", length, at);
        at += nde_larger(length, 1);
    }
}

static void add_node(nde_text *text, const nde_graph *graph, int64_t position)
{
    const nde_graph_entry *entry = &graph->nodes[position];
    const nde_node *node = nde_node_at(graph, position);
    nde_text_add(text, "    n%" PRId64 " [shape=%s%s, label=\"", position, node->op ? "box" : "ellipse",
                 entry->last_use == NDE_NOWHERE ? ", peripheries=2" : "");
    add_escaped(text, node->name);
    nde_text_add(text, "%s%s\\n%s%s %s\"];\n", node->name[0] ? "\\n" : "",
                 node->op ? node->op->name : nde_kind_words[node->kind], node->object.sparse_rules ? "sparse " : "",
                 nde_dtype_name(entry->symbol->dtype), NDE_SHAPE_TEXT(entry->symbol));
    for (int32_t i = 0; i < nde_node_input_count(entry->symbol); i++) {
        const int64_t input = graph->inputs[entry->first_input + i];
        if (input != NDE_NOWHERE)
            nde_text_add(text, "    n%" PRId64 " -> n%" PRId64 ";\n", input, position);
        else
            nde_text_add(text,
                         "    s%" PRId64 "_%d [shape=plaintext, label=\"%g\"];\n    s%" PRId64 "_%d -> n%" PRId64 ";\n",
                         position, i, nde_weak_value(node->object.parts[i]), position, i, position);
    }
}

int64_t nde_graph_to_dot(nde_scope *s, nde_graph *graph, char *buffer, int64_t capacity)
{
    if (capacity < 0 || (capacity > 0 && !buffer))
        nde_scope_fail(s, NDE_ERROR_ARGUMENT, "graph_to_dot: the buffer is NULL, or its capacity negative");
    if (!nde_check_graph(s, "graph_to_dot", graph))
        return -1;
    nde_text text = {0};
    nde_text_add(&text, "digraph {\n");
    for (int64_t i = 0; i < graph->n_nodes; i++)
        add_node(&text, graph, i);
    nde_text_add(&text, "}\n");
    if (text.failed)
        nde_scope_fail(s, NDE_ERROR_MEMORY, "graph_to_dot: out of memory for the text");
    else if (capacity > 0)
        (void)snprintf(buffer, (size_t)capacity, "%s", text.data);
    nde_free(text.data);
    return text.failed ? -1 : (int64_t)text.length;
}
