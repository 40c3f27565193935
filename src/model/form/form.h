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

typedef struct nde_tensor {
    const char *name; /* "" for one that an importer or a pass made */
    nde_form *form;   /* that defines it; the forms inside may use it too */
    nde_model_node *producer;
    nde_array *constant; /* its value, if that is known at loading */
    nde_array *variable; /* instead of that: an array that its owner may write between runs */
    bool is_parameter;   /* a weight that the file stored */

    /* What the file declares. Any extent may be NDE_OPEN, and then may have a name. */
    nde_dtype dtype; /* or NDE_DEFAULT_DTYPE */
    int32_t ndim;    /* or -1 */
    const int64_t *shape;
    const char *const *extent_names;

    int32_t n_uses; /* by nodes at any depth, and as an output; as of nde_form_count_uses */
    int32_t slot;   /* where a run keeps it */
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
};

struct nde_form {
    nde_form *outer; /* of a branch or a loop's body */
    nde_model_node *first, *last;
    nde_tensor **inputs, **outputs;
    int32_t n_inputs, n_outputs;
    struct nde_form_memory *memory;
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

void nde_form_count_uses(nde_form *outermost);

#endif
