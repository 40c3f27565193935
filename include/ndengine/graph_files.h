/* Graphs in files: .safetensors, with the nodes as JSON in the metadata.
 *
 *     nde_graph_save(s, "model.safetensors", graph, NULL);
 *     nde_graph *again = nde_graph_load(s, "model.safetensors", NULL);
 *
 * The loaded graph has the same names, order of nodes and results. Its parameters and constants have the values
 * that they had at the save. An array that was used twice is stored once, and is one array again.
 *
 * Errors, and the libraries to link with, are those of files.h.
 */
#ifndef NDENGINE_GRAPH_FILES_H
#define NDENGINE_GRAPH_FILES_H

#include <ndengine/files.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The metadata of a file that has a graph has this key. */
#define NDE_GRAPH_METADATA_KEY "ndengine.graph"

/* As nde_save, but the format is .safetensors whatever the extension. `options` may be NULL. */
nde_status nde_graph_save(nde_scope *s, const char *path, nde_graph *graph, const nde_save_options *options);

/* As nde_save_memory: the caller frees the result with nde_free_saved. */
void *nde_graph_save_memory(nde_scope *s, size_t *size, nde_graph *graph, const nde_save_options *options);

/* Loads the arrays onto the scope's device, and checks each node as its operator would a call.
 * A file without a graph, or with a bad one or one of a later version, is NDE_ERROR_FORMAT. `options` may be NULL. */
nde_graph *nde_graph_load(nde_scope *s, const char *path, const nde_load_options *options);

/* The same from an open file, which may be one in memory. */
nde_graph *nde_file_load_graph(nde_scope *s, nde_file *file);

#ifdef __cplusplus
}
#endif

#endif
