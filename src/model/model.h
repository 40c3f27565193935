/* A model is a choice of outputs from a source, and a program that computes them. */
#ifndef NDE_MODEL_MODEL_H
#define NDE_MODEL_MODEL_H

#include "model/form/name_table.h"
#include "model/form/parameters.h"

#include <ndengine/model.h>

/* A tensor that has a name in the interface. */
typedef struct nde_model_port {
    nde_model_tensor_info info;
    const nde_tensor *tensor;  /* in the source */
    const int32_t *extent_ids; /* of an input: for each axis a number that equal names share, or -1 */
} nde_model_port;

/* What was imported. But for its parameters' values it never changes, and it holds the memory of its lists. */
typedef struct nde_model_source {
    nde_refcount references;
    nde_engine *engine;
    nde_device *device;
    uint64_t disabled_passes;
    nde_form *form;
    nde_parameter_store store;

    nde_model_port *inputs, *parameters;
    nde_name_table inputs_by_name, parameters_by_name;
    int32_t n_extent_names;
    nde_model_node_info *nodes;
    int32_t n_nodes;
} nde_model_source;

/* An optimised clone of the source. Each run holds the one that it began with. */
typedef struct nde_model_program {
    nde_refcount references;
    int64_t version; /* of the parameters */
    nde_form *form;
    int32_t n_slots;
    bool *needs_input; /* for each of the source's; the same in every version */
} nde_model_program;

struct nde_model {
    nde_object object;
    nde_model_source *source;
    nde_model_program *program; /* under the lock of the source's store */
    nde_form *memory;           /* of its lists */
    nde_model_port *inputs, *outputs;
    int32_t n_inputs, n_outputs;
};

/* Takes a form whose nodes have been checked, even after an error. */
nde_model_source *nde_new_model_source(nde_scope *s, nde_form *form, uint64_t disabled_passes);
void nde_release_model_source(nde_model_source *source);

nde_model_port nde_port_of(nde_scope *s, nde_form *memory, const nde_tensor *tensor);

/* A reference to a program that knows of every variable so far, which it may have to make. */
nde_model_program *nde_take_program(nde_scope *s, nde_model *model);
void nde_release_program(nde_model_program *program);

/* The first check of a call on a model. */
bool nde_check_model(nde_scope *s, const char *call, const nde_model *model);

/* "float32 (batch, 3, ?)" */
const char *nde_spell_port(nde_list_text *out, const nde_model_tensor_info *info);
#define NDE_PORT_TEXT(info) nde_spell_port(&(nde_list_text){{0}}, info)

#endif
