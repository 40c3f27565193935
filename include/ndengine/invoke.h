/* Operators by name, and a listing of them, so that a binding needs no table of its own.
 *
 *     nde_attribute axis = {.name = "axis", .type = NDE_ATTRIBUTE_INT, .integer = 0};
 *     nde_array *sorted;
 *     nde_invoke(s, "sort", &x, 1, &axis, 1, &sorted, 1);
 *
 * An operator has the name of its function, without nde_. Some have attributes, or optional inputs, that the
 * function lacks; the listing shows them. A few, which gradients are made of, have no function.
 */
#ifndef NDENGINE_INVOKE_H
#define NDENGINE_INVOKE_H

#include <ndengine/types.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct nde_operator nde_operator; /* constant, and never freed */

typedef int32_t nde_attribute_type;
enum {
    NDE_ATTRIBUTE_INT = 1,    /* `integer`; also serves for a float, and for a list of one */
    NDE_ATTRIBUTE_FLOAT = 2,  /* `real` */
    NDE_ATTRIBUTE_BOOL = 3,   /* `integer`, 0 or 1 */
    NDE_ATTRIBUTE_DTYPE = 4,  /* `integer` */
    NDE_ATTRIBUTE_INTS = 5,   /* `integers` and `count`, which is -1 for all axes */
    NDE_ATTRIBUTE_FLOATS = 6, /* `reals` and `count` */
    NDE_ATTRIBUTE_STRING = 7  /* `string`, in UTF-8 */
};

typedef struct nde_attribute {
    const char *name;
    nde_attribute_type type;
    int32_t count;
    int64_t integer;
    double real;
    union {
        const int64_t *integers;
        const double *reals;
        const char *string;
    };
} nde_attribute;

/* Stores the outputs and returns their number, which is 0 for an operator that writes into its first input.
 *
 * An unknown name is NDE_ERROR_NOT_FOUND. An attribute that is unknown, repeated, missing or of another type is
 * NDE_ERROR_ARGUMENT, and so are a wrong number of inputs and too small a `capacity`.
 *
 * The "index" of getitem, setitem and add_at has four numbers for each nde_index: kind, start, stop and step.
 * Its arrays are the last inputs. */
int32_t nde_invoke(nde_scope *s, const char *name, nde_array *const *inputs, int32_t n_inputs,
                   const nde_attribute *attributes, int32_t n_attributes, nde_array **outputs, int32_t capacity);

/* The same, without the search for the name. */
int32_t nde_invoke_operator(nde_scope *s, const nde_operator *op, nde_array *const *inputs, int32_t n_inputs,
                            const nde_attribute *attributes, int32_t n_attributes, nde_array **outputs,
                            int32_t capacity);

/* ---- The listing. What does not exist is NULL, and for a NULL operator the answer is -1 or NULL. ---- */

int32_t nde_operator_count(void);
const nde_operator *nde_operator_at(int32_t position);
const nde_operator *nde_operator_find(const char *name);

const char *nde_operator_name(const nde_operator *op);
const char *nde_operator_summary(const nde_operator *op); /* one sentence */

/* A number of inputs or outputs that has no bound, or depends on the call. */
enum { NDE_ANY_NUMBER = INT32_MAX };

int32_t nde_operator_min_inputs(const nde_operator *op);
int32_t nde_operator_max_inputs(const nde_operator *op);
const char *nde_operator_input_names(const nde_operator *op); /* "x, indices" */
int32_t nde_operator_output_count(const nde_operator *op);

/* An attribute's name and type, with its default as the value. */
int32_t nde_operator_attribute_count(const nde_operator *op);
const nde_attribute *nde_operator_attribute_at(const nde_operator *op, int32_t position);
int32_t nde_operator_attribute_is_required(const nde_operator *op, int32_t position); /* 1 or 0 */

#ifdef __cplusplus
}
#endif

#endif
