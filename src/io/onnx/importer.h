/* What the parts of the ONNX importer share. A function that gives NULL or false has left an error in the scope, or
 * else a refusal, after which the import goes on to find the others. */
#ifndef NDE_IO_ONNX_IMPORTER_H
#define NDE_IO_ONNX_IMPORTER_H

#include "io/onnx/wire.h"
#include "io/stream/folder.h"
#include "model/form/name_table.h"
#include "model/import.h"

enum { NDE_NEWEST_OPSET = 29 };

typedef struct nde_onnx_importer {
    nde_scope *scope;
    nde_wire wire;
    nde_refusals refusals;
    nde_name_table opsets, functions;
    int32_t n_nodes, depth;

    /* For the skeleton. */
    struct nde_noted_tensor *noted;
    bool has_external_sparse_attribute;

    /* External weights. */
    const char *path, *weights_folder;
    nde_folder *folder;
    nde_name_table seen_files;
    const char *open_name;
    nde_input_file open_file;
} nde_onnx_importer;

typedef struct nde_onnx_function {
    const char *name;
    nde_onnx_FunctionProto proto;
    nde_name_table opsets, defaults; /* the second to an attribute's span */
} nde_onnx_function;

/* A call of a function, whose nodes are being put in its place. */
typedef struct nde_onnx_call {
    const nde_onnx_function *function;
    struct nde_onnx_place *caller;
    nde_name_table attributes; /* to spans */
    const char *prefix;        /* for the names inside */
} nde_onnx_call;

/* A graph or a function's body, and the tensors that its nodes can name. */
typedef struct nde_onnx_place {
    nde_form *form;
    nde_name_table tensors;
    const struct nde_onnx_place *outer;
    const nde_onnx_call *call; /* NULL outside any function */
} nde_onnx_place;

/* ---- tensors.c ---- */

/* Refuses one that we lack. */
nde_dtype nde_onnx_dtype(nde_onnx_importer *in, int32_t number);

/* On the scope's device. Integers of under 8 bits are widened if `stored_bits` is not NULL, and otherwise refused. */
nde_array *nde_onnx_array(nde_onnx_importer *in, const nde_onnx_TensorProto *proto, int32_t *stored_bits);
nde_array *nde_onnx_sparse_array(nde_onnx_importer *in, const nde_onnx_SparseTensorProto *proto);

/* ---- skeleton.c ---- */

/* These note what a save must write anew: a weight at `span`, whose `proto` is NULL if it is sparse; and an attribute's
 * array, which its node will hold. */
void nde_onnx_note_weight(nde_onnx_importer *in, const nde_wire_span *span, const nde_onnx_TensorProto *proto,
                          const nde_tensor *tensor);
void nde_onnx_note_attribute(nde_onnx_importer *in, const nde_onnx_AttributeProto *proto, nde_array *array);

/* In the form's memory. */
const struct nde_onnx_skeleton *nde_onnx_keep_skeleton(nde_onnx_importer *in, nde_form *form);

/* ---- external.c ---- */

/* The file that has a tensor's `bytes`, which stays open until the next call, and where they are. */
nde_input_file *nde_onnx_external_file(nde_onnx_importer *in, const nde_wire_spans *entries, int64_t bytes,
                                       int64_t *offset);

/* ---- graphs.c ---- */

/* Fills place->form. */
void nde_onnx_read_graph(nde_onnx_importer *in, nde_onnx_place *place, const nde_onnx_GraphProto *graph);

/* A name that is defined twice, or not at all, is an error. A function's input that was left out is NULL. */
nde_tensor *nde_onnx_define(nde_onnx_importer *in, nde_onnx_place *place, const char *name, nde_array *constant);
void nde_onnx_bind(nde_onnx_importer *in, nde_onnx_place *place, const char *name, nde_tensor *tensor);
nde_tensor *nde_onnx_find(nde_onnx_importer *in, const nde_onnx_place *place, const char *name);

/* Refuses a use of widened integers that would depend on their width. */
void nde_onnx_check_width(nde_onnx_importer *in, const nde_tensor *tensor, const char *user);

/* The two joined by `between`, in the importer's memory. */
const char *nde_onnx_join(nde_onnx_importer *in, const char *first, const char *between, const char *second);

/* ---- nodes.c ---- */

void nde_onnx_read_nodes(nde_onnx_importer *in, nde_onnx_place *place, const nde_wire_spans *nodes);

/* ---- attributes.c ---- */

/* Sets the node's settings. A graph among them becomes a form inside place->form. */
bool nde_onnx_read_attributes(nde_onnx_importer *in, nde_onnx_place *place, const nde_wire_spans *attributes,
                              nde_model_node *node);

/* Enters each one's span under its name. */
void nde_onnx_list_attributes(nde_onnx_importer *in, const nde_wire_spans *attributes, nde_name_table *table);

/* ---- import.c ---- */

/* "" for the standard's own, however it is spelled. */
const char *nde_onnx_domain(nde_onnx_importer *in, const nde_wire_spans *domain);

/* NULL if the model has none by that name. */
const nde_onnx_function *nde_onnx_find_function(nde_onnx_importer *in, const char *domain, const char *name,
                                                const nde_wire_spans *overload);

#endif
