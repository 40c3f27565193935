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
    _Atomic int32_t *seen;     /* unless both are declared, the dtype and rank that it last had; otherwise NULL */
    bool is_fixed;             /* of a parameter: see nde_model_is_trainable */
} nde_model_port;

enum { NDE_NOT_SEEN = -1, NDE_SEEN_RANKS = NDE_MAX_NDIM + 1 };

static inline void nde_note_seen(const nde_model_port *port, const nde_array *value)
{
    if (port->seen)
        atomic_store_explicit(port->seen, value->dtype * NDE_SEEN_RANKS + value->ndim, memory_order_relaxed);
}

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

    const struct nde_onnx_skeleton *skeleton; /* of the ONNX file that it came from, or NULL */

    /* One that was made from another borrows from that one's form, which then outlasts its parameters. */
    struct nde_model_source *parent;
    nde_refcount form_references;
    bool has_new_shapes; /* of parameters, so that those which the file declares may be wrong */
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
    bool has_own_outputs; /* not the source's */
};

/* Takes a form whose nodes have been checked, even after an error. */
nde_model_source *nde_new_model_source(nde_scope *s, nde_form *form, uint64_t disabled_passes);
void nde_release_model_source(nde_model_source *source);

/* A source with copies of another's parameters, or of the given arrays in the place of the named ones. */
nde_model_source *nde_source_with_parameters(nde_scope *s, nde_model_source *parent, const char *const *names,
                                             nde_array *const *arrays, int32_t count);

/* Sets is_fixed in each parameter's port. */
void nde_find_fixed_parameters(nde_model_source *source);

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
