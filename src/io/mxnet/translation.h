/* How one of MXNet's operators becomes nodes of a form. Errors stay in the scope, and NULL is passed on. */
#ifndef NDE_IO_MXNET_TRANSLATION_H
#define NDE_IO_MXNET_TRANSLATION_H

#include "io/mxnet/symbol.h"
#include "model/form/refusals.h"
#include "model/form/spelling.h"
#include "model/nodes/families.h"

typedef struct nde_mxnet_operator nde_mxnet_operator;

typedef struct nde_translation {
    nde_scope *scope;
    nde_form *form;
    nde_refusals *refusals;
    const nde_mxnet_operator *op;
    const nde_mxnet_node *node;
    nde_tensor **inputs; /* NULL for a label */
    int32_t n_inputs;
    nde_dtype dtype; /* of the result, or NDE_DEFAULT_DTYPE if a run decides it */

    /* What an operator with several results sets. Their names end in the suffixes, or else in numbers. */
    nde_tensor **outputs;
    int32_t n_outputs;
    const char *const *suffixes;

    bool guesses_batch; /* see NDE_MXNET_BROADCASTS */
} nde_translation;

enum {
    NDE_MXNET_ANY_DTYPE = 1,  /* otherwise it is for floats */
    NDE_MXNET_SETS_DTYPE = 2, /* by its attribute "dtype" */
    NDE_MXNET_HAS_LABEL = 4,  /* its second input serves only for training */

    /* A cell's first state is zeros with a batch of 0, which MXNet infers from later uses. We make that 1, which is
     * right as long as it passes only through operators with this flag, until one broadcasts it to the real batch. */
    NDE_MXNET_BROADCASTS = 8,
};

struct nde_mxnet_operator {
    const char *names;                            /* with spaces between */
    nde_tensor *(*translate)(nde_translation *t); /* returns the first result */
    const char *target;                           /* a type of node, for a function that serves several */
    int32_t least_inputs, most_inputs;
    uint32_t flags;

    /* A bit for each input... */
    uint32_t other_dtype; /* that need not have the result's dtype */
    uint32_t weights;     /* that the .params should have, if it is a variable */

    const char *hints; /* attributes that have no bearing on inference, with spaces between */
};

/* Each list ends with a row that has no names. */
extern const nde_mxnet_operator nde_mxnet_arithmetic[], nde_mxnet_shapes[], nde_mxnet_images[], nde_mxnet_layers[];

/* ---- attributes.c. Each notes the attribute as read. One that is "None" counts as left out. ---- */

/* The fallback of an integer that must be given. Left out, it is an error and gives 0. */
#define NDE_MXNET_REQUIRED INT64_MAX

typedef struct nde_mxnet_tuple {
    int32_t count;
    int64_t items[2 * NDE_MAX_NDIM]; /* NDE_NONE for None */
} nde_mxnet_tuple;

const char *nde_mxnet_string(nde_translation *t, const char *key, const char *fallback);
int64_t nde_mxnet_int(nde_translation *t, const char *key, int64_t fallback); /* also True and False */
double nde_mxnet_float(nde_translation *t, const char *key, double fallback);
double nde_mxnet_required_float(nde_translation *t, const char *key);
nde_mxnet_tuple nde_mxnet_ints(nde_translation *t, const char *key); /* of none, if it is left out */
nde_dtype nde_mxnet_dtype(nde_translation *t);

/* The position among the words, of which the first is the default. Any other value is refused, and gives 0. */
int32_t nde_mxnet_choice(nde_translation *t, const char *key, const char *words);

void nde_mxnet_refuse_value(nde_translation *t, const char *key);
void nde_mxnet_refuse_unread(nde_translation *t);

/* The word's position in a list with spaces between, or -1. */
int32_t nde_mxnet_find_word(const char *words, const char *word);

/* NDE_ERROR_FORMAT, under the node's name. Returns NULL. */
void *nde_mxnet_fail(nde_translation *t, const char *format, ...) NDE_PRINTF(2, 3);

/* ---- emit.c ---- */

/* EMIT(t, "Concat", OF(a, b), WITH(AN_INT("axis", 1))) adds a node, and gives its output. A type of our own begins
 * with "mxnet.". Unless `.opset` says otherwise, the meaning is that of operator set 19. */
#define EMIT(t, type, ...) nde_mxnet_emit(t, type, (nde_model_node){__VA_ARGS__})
#define OF_ALL(t) .inputs = (t)->inputs, .n_inputs = (t)->n_inputs
#define A_TUPLE(key, tuple) ((nde_setting){key, NDE_SETTING_INTS, (tuple).count, .integers = (tuple).items})

nde_tensor *nde_mxnet_emit(nde_translation *t, const char *type, nde_model_node pattern);

/* Sets t->outputs to so many new tensors, for a pattern's outputs. */
bool nde_mxnet_make_outputs(nde_translation *t, int64_t count);

nde_tensor *nde_mxnet_constant(nde_translation *t, nde_array *value);
nde_tensor *nde_mxnet_integers(nde_translation *t, const int64_t *items, int32_t count);
nde_tensor *nde_mxnet_cast(nde_translation *t, nde_tensor *x, nde_dtype dtype);

/* In the dtype of the result, which is that of the first input unless it is known. */
nde_tensor *nde_mxnet_in_result_dtype(nde_translation *t, nde_tensor *x);
nde_tensor *nde_mxnet_scalar(nde_translation *t, double value);

/* That an input which is a stored weight has the shape, in which an extent may be NDE_OPEN. */
bool nde_mxnet_check_weight(nde_translation *t, int32_t position, const int64_t *shape, int32_t ndim);

/* That there is a third input of that size, or none, as `no_bias` says. */
bool nde_mxnet_check_bias(nde_translation *t, bool no_bias_by_default, int64_t size);

/* Translations. The first gives the inputs to the target. The second is for a target of our own, whose settings are
 * named as the operator's attributes. */
nde_tensor *nde_mxnet_as_target(nde_translation *t);
nde_tensor *nde_mxnet_as_own(nde_translation *t);

#endif
