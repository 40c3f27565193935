/* A model in the form that importers build, passes rewrite and a run walks: nodes in order, joined by named tensors.
 * The nodes speak ONNX's vocabulary, since that is the widest of the formats, with a few words of our own.
 *
 * Each function leaves its error in the scope, passes NULL on, and does nothing once the scope holds an error. A form's
 * memory, and that of the forms inside it, is freed at once with the outermost. */
#ifndef NDE_MODEL_FORM_FORM_H
#define NDE_MODEL_FORM_FORM_H

#include "ops/core/shapes.h"

typedef struct nde_form nde_form;
typedef struct nde_model_node nde_model_node;
typedef struct nde_node_type nde_node_type;

/* In all; and branches, loops and functions inside each other. */
enum { NDE_MAX_MODEL_NODES = 500000, NDE_MAX_MODEL_NESTING = 64 };

typedef struct nde_tensor {
    const char *name; /* "" for one that an importer or a pass made */
    nde_form *form;   /* that defines it; the forms inside may use it too */
    nde_model_node *producer;
    nde_array *constant; /* its value, if that is known at loading */
    nde_array *variable; /* instead of that: an array that its owner may write between runs */
    int32_t stored_bits; /* of integers that were widened to 8 bits at loading; otherwise 0 */
    bool is_overridable; /* a parameter that a run may be given a value for */
    bool is_label;       /* an input that only training needs: it is not listed, and a value for it is passed over */
    bool is_sparse;      /* only in a model made from a graph */
    bool is_parameter;   /* a weight that the file stored */

    /* What the file declares. Any extent may be NDE_OPEN, and then may have a name. */
    nde_dtype dtype; /* or NDE_DEFAULT_DTYPE */
    int32_t ndim;    /* or -1 */
    const int64_t *shape;
    const char *const *extent_names;

    int32_t n_uses;    /* by nodes at any depth, and as an output; set by nde_form_count_uses, and kept up after that */
    bool is_captured;  /* a pass has met a use in a branch or a loop inside its form */
    int32_t slot;      /* where a run keeps it */
    int32_t id;        /* counts from 0 through the outermost form and those inside it */
    int32_t parameter; /* its position among the model's parameters, plus 1; or 0 */
    struct nde_tensor *replacement; /* what its uses are being handed to */
} nde_tensor;

typedef enum {
    NDE_SETTING_INT = 1,
    NDE_SETTING_FLOAT,
    NDE_SETTING_STRING,
    NDE_SETTING_INTS,
    NDE_SETTING_FLOATS,
    NDE_SETTING_STRINGS,
    NDE_SETTING_ARRAY,
    NDE_SETTING_FORM
} nde_setting_kind;

/* An attribute of a node. */
typedef struct nde_setting {
    const char *name;
    nde_setting_kind kind;
    int32_t count; /* of a list */
    union {
        int64_t integer;
        double real;
        const char *string;
        const int64_t *integers;
        const double *reals;
        const char *const *strings;
        nde_array *array;
        nde_form *form;
    };
} nde_setting;

struct nde_model_node {
    const nde_node_type *type;
    const char *name;
    int32_t opset;                  /* the operator set that it was written for */
    nde_tensor **inputs, **outputs; /* NULL for an optional one that is left out */
    int32_t n_inputs, n_outputs, n_settings;
    const nde_setting *settings;
    nde_form *form;
    nde_model_node *previous, *next;

    const int32_t *drops; /* the slots that a run has no use for after it */
    int32_t n_drops;
    int32_t mark; /* for whoever is walking the form */
};

struct nde_form {
    nde_form *outer; /* of a branch or a loop's body */
    nde_model_node *first, *last;
    nde_tensor **inputs, **outputs;
    int32_t n_inputs, n_outputs;
    const nde_tensor *declared_outputs; /* may be NULL; the dtype and shape that the file gives each */
    struct nde_form_memory *memory;

    /* A run's slots: its tensors, then room for one node's inputs and for its outputs. */
    int32_t first_slot, inputs_slot, outputs_slot;
};

nde_form *nde_form_new(nde_scope *s, nde_form *outer);
void nde_form_free(nde_form *outermost);

/* Zeroed, and freed with the form. */
void *nde_form_allocate(nde_scope *s, nde_form *form, int64_t count, size_t size);

/* These copy names, lists and settings, and retain arrays. `constant` may be NULL. */
nde_tensor *nde_form_add_tensor(nde_scope *s, nde_form *form, const char *name, nde_array *constant);

/* Puts a node that is like `pattern` ahead of `before`, or last for NULL. It becomes its outputs' producer. */
nde_model_node *nde_form_add_node(nde_scope *s, nde_form *form, nde_model_node *before, const nde_model_node *pattern);
void nde_form_remove_node(nde_model_node *node);

/* Retains the array, which may be NULL, and releases the old one. */
void nde_set_constant(nde_tensor *tensor, nde_array *constant);

const char *nde_form_copy_string(nde_scope *s, nde_form *form, const char *string);

/* All the tensors that were ever added, at any depth, by id. */
int32_t nde_form_tensor_count(const nde_form *form);
nde_tensor *nde_form_tensor_at(const nde_form *form, int32_t id);

/* A copy whose tensors have the same ids. It borrows their names and declared shapes. */
nde_form *nde_form_clone(nde_scope *s, const nde_form *outermost);

/* The form in one of a node's settings, or NULL if that is of another kind. */
static inline nde_form *nde_inner_form(const nde_model_node *node, int32_t setting)
{
    return node->settings[setting].kind == NDE_SETTING_FORM ? node->settings[setting].form : NULL;
}

/* Visits each input of a node, and each use of a tensor in the forms inside it. Those that are left out are skipped. */
void nde_visit_uses(nde_model_node *node, void (*visit)(nde_tensor **use, void *context), void *context);

/* Follows replacements. */
nde_tensor *nde_current_tensor(nde_tensor *tensor);

/* Also completes every replacement. */
void nde_form_count_uses(nde_form *outermost);

/* Puts each node after those that it reads, at any depth. A cycle is NDE_ERROR_FORMAT. */
void nde_form_sort(nde_scope *s, nde_form *form);

/* Puts the node's name and type before the scope's error. */
void nde_blame_node(nde_scope *s, const nde_model_node *node);

#endif
