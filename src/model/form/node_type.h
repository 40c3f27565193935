/* What a kind of node takes, and the short function that computes it with our operators. */
#ifndef NDE_MODEL_FORM_NODE_TYPE_H
#define NDE_MODEL_FORM_NODE_TYPE_H

#include "model/form/form.h"

/* One run of one node. Inputs are dense arrays, or NULL where the node leaves one out. */
typedef struct nde_node_call {
    nde_scope *scope; /* its device is where the node should work, and its temporaries are released afterwards */
    const nde_model_node *node;
    nde_array *const *inputs;
    int32_t n_inputs;
    nde_array **outputs; /* for those after the first; room for the type's most, or the node's if that has no bound */
    struct nde_run *run;
} nde_node_call;

/* An attribute that a type knows. A node with any other is refused at loading. */
typedef struct nde_setting_spec {
    nde_setting fallback; /* the name, the kind and the default */
    bool is_required;
    const char *choices; /* for a string, the values that we support, with spaces between; NULL for any */
} nde_setting_spec;

#define NDE_SETTINGS(...) .settings = ((const nde_setting_spec[]){__VA_ARGS__, {.is_required = false}})
#define NDE_INT_SETTING(key, value)                                                                                    \
    {                                                                                                                  \
        .fallback = { key, NDE_SETTING_INT, .integer = (value) }                                                       \
    }
#define NDE_FLOAT_SETTING(key, value)                                                                                  \
    {                                                                                                                  \
        .fallback = { key, NDE_SETTING_FLOAT, .real = (value) }                                                        \
    }
#define NDE_CHOICE_SETTING(key, value, all)                                                                            \
    {                                                                                                                  \
        .fallback = {key, NDE_SETTING_STRING, .string = (value)}, .choices = (all)                                     \
    }
#define NDE_OPTIONAL_SETTING(key, type)                                                                                \
    {                                                                                                                  \
        .fallback = {.name = (key), .kind = NDE_SETTING_##type }                                                       \
    }
#define NDE_REQUIRED_SETTING(key, type)                                                                                \
    {                                                                                                                  \
        .fallback = {.name = (key), .kind = NDE_SETTING_##type}, .is_required = true                                   \
    }

struct nde_node_type {
    const char *name;
    /* The first operator set that it serves, or 0 for all. Of those with one name, the latest that suits is taken. Our
     * own types have NDE_OWN_TYPE, and no file can name them. */
    int32_t since;
    int32_t least_inputs, most_inputs; /* the first few may not be left out; the second may be NDE_ANY_NUMBER */
    int32_t most_outputs;              /* 0 means 1 */
    const nde_setting_spec *settings;

    /* Returns the first output, which may be an input or a view of one. It never writes to an input. */
    nde_array *(*run)(const nde_node_call *call);

    /* At loading, once the settings suit their specs: NULL, or what we do not support. May be NULL. */
    const char *(*check)(const nde_model_node *node);

    /* A bit for each input that is left on the device where it is, since the host reads it or only its shape counts.
     * The others are brought to one device. */
    uint32_t host_inputs;
    bool takes_lists; /* its inputs may be ONNX's sequences and optionals too */
    bool is_random;   /* so it is never folded */

    /* For a `run` that serves several types. */
    union {
        nde_array *(*unary)(nde_scope *, nde_array *);
        nde_array *(*binary)(nde_scope *, nde_array *, nde_array *);
        const void *detail;
        int64_t variant;
    };
};

enum { NDE_OWN_TYPE = -1, NDE_OLDEST_OPSET = 7 };

/* ---- A node's settings, or else its type's defaults. One that the type does not know is zero, or an empty list. ----
 */

const nde_setting *nde_setting_of(const nde_model_node *node, const char *name); /* never NULL */
bool nde_has_setting(const nde_model_node *node, const char *name);              /* whether the node gives it */

static inline int64_t nde_int_setting(const nde_model_node *node, const char *name)
{
    return nde_setting_of(node, name)->integer;
}

static inline double nde_float_setting(const nde_model_node *node, const char *name)
{
    return nde_setting_of(node, name)->real;
}

static inline nde_integers nde_ints_setting(const nde_model_node *node, const char *name)
{
    const nde_setting *list = nde_setting_of(node, name);
    return (nde_integers){list->integers, list->count};
}

bool nde_setting_is(const nde_model_node *node, const char *name, const char *choice);

/* ---- For `run`. The run adds the node's type and name to any error. ---- */

static inline nde_array *nde_input_at(const nde_node_call *call, int32_t position)
{
    return position < call->n_inputs ? call->inputs[position] : NULL;
}

static inline bool nde_wants_output(const nde_node_call *call, int32_t position)
{
    return position < call->node->n_outputs && call->node->outputs[position];
}

/* Waits for an input, and reads its elements. Gives their number: 0 if it is left out, and -1 with an error, such as
 * there being more than `capacity`. */
int32_t nde_read_integers(const nde_node_call *call, int32_t position, int64_t *items, int32_t capacity);
int32_t nde_read_reals(const nde_node_call *call, int32_t position, double *items, int32_t capacity);

/* The same, for a list that was a setting in older operator sets and an input in later ones. */
int32_t nde_read_list(const nde_node_call *call, const char *setting, int32_t position, int64_t *items,
                      int32_t capacity);

/* Our dtype for one of ONNX's numbers, or NDE_DEFAULT_DTYPE if we have none. */
nde_dtype nde_dtype_of_onnx(int64_t number);

#endif
