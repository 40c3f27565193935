/* How a graph file spells the pieces of a node. docs/files.md describes the format. */
#ifndef NDE_IO_GRAPH_JSON_H
#define NDE_IO_GRAPH_JSON_H

#include "io/arrays/sparse_parts.h"

#include <jansson.h>
#include <ndengine/graph.h>

/* Version 2 added calls with several results, strings and lists of floats, so a file of version 1 is also one of that.
 */
enum { NDE_GRAPH_VERSION = 2 };

/* Indexed by their numbers. */
extern const char *const nde_layout_words[NDE_ROW_SPARSE + 1];
extern const char *const nde_part_words[NDE_MOST_PARTS];

/* ---- Each of these gives a new value, or NULL if memory has run out. ---- */

json_t *nde_json_of_integers(const int64_t *items, int32_t count);
json_t *nde_json_of_shape(const nde_array *a);
json_t *nde_json_of_weak(const nde_array *weak);
json_t *nde_json_of_attribute(const nde_attribute *attribute);
json_t *nde_json_of_hex(const char *bytes);

/* ---- These take any value, NULL too, and give false, -1 or NULL unless it is what they want. ---- */

/* A string without a NUL. */
const char *nde_json_text_of(const json_t *value);

/* Its position among the words, of which some may be NULL. */
int32_t nde_json_to_word(const json_t *value, const char *const *words, int32_t count);

nde_dtype nde_json_to_dtype(const json_t *value);

/* Both return the count. A shape's null is NDE_OPEN, and none of its numbers is negative. */
int32_t nde_json_to_integers(const json_t *value, int64_t *items, int32_t capacity);
int32_t nde_json_to_shape(const json_t *value, int64_t *shape);

nde_array *nde_json_to_weak(nde_scope *s, const json_t *value);

/* `attribute` comes with its name and type. A list goes into `room`, which must be large enough. */
bool nde_json_to_attribute(const json_t *value, nde_attribute *attribute, int64_t *room);

/* `bytes` has room for half the string and a NUL, which is the only one. */
bool nde_json_to_bytes(const json_t *value, char *bytes);

#endif
