/* Walking a form's nodes on real arrays. */
#ifndef NDE_MODEL_RUN_RUN_H
#define NDE_MODEL_RUN_RUN_H

#include "model/form/node_type.h"

#include <ndengine/model.h>

typedef struct nde_run {
    nde_scope *scope;
    nde_device *device;         /* the model's */
    nde_array **slots;          /* a reference to each value that is still needed */
    nde_model_timing_fn report; /* may be NULL */
    void *report_context;
} nde_run;

/* In a model on a GPU, an array of up to this many elements stays on the CPU until it meets one that is not there. */
enum { NDE_MOST_HOST_ELEMENTS = 64 };

static inline bool nde_is_host_input(const nde_node_type *type, int32_t position)
{
    return type->host_inputs >> nde_lesser(position, 31) & 1;
}

/* A sequence, or an optional without a value. */
static inline bool nde_is_list(const nde_array *a)
{
    return nde_is_object(a, NDE_ARRAY_LIST) || nde_is_object(a, NDE_NO_VALUE);
}

/* How many outputs a node's `run` may write. */
static inline int32_t nde_output_room(const nde_model_node *node)
{
    const int32_t most = node->type->most_outputs;
    return (int32_t)nde_larger(most == NDE_ANY_NUMBER ? 1 : nde_larger(most, 1), node->n_outputs);
}

/* Gives the tensors of a finished form their slots, and its nodes their drops. Returns the number of slots. */
int32_t nde_assign_slots(nde_scope *s, nde_form *outermost);

/* Zeroed memory from the engine's cache, so that a warm run takes none from the system. */
nde_buffer *nde_take_scratch(nde_scope *s, int64_t count, size_t size);
void nde_give_back_scratch(nde_scope *s, nde_buffer *scratch); /* accepts NULL */

/* x itself if it is there already, or is no dense array. Passes NULL on. */
nde_array *nde_on_device(nde_scope *s, nde_array *x, nde_device *device);

/* Moves them all to the model's device, unless they are all on the CPU. */
void nde_to_one_device(const nde_run *run, nde_array **arrays, int64_t count);

/* One node on the given values, which it may replace with copies on another device. It leaves its temporaries in the
 * scope. An output may be one of the inputs, which the scope then need not hold. */
void nde_run_node(nde_run *run, const nde_model_node *node, nde_array **inputs, nde_array **outputs);

/* The scope holds each output, and nothing else is left in it. An input that is not used may be NULL. */
void nde_run_form(nde_run *run, const nde_form *form, nde_array *const *inputs, nde_array **outputs);

#endif
