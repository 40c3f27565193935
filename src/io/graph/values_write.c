/* Which of a graph's arrays become tensors, and under what names. */
#include "io/graph/values.h"

#include "base/text.h"
#include "base/utf8.h"
#include "graph/graph.h"
#include "io/safetensors/safetensors.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

typedef struct nde_held_value {
    nde_array *array;
    const char *name;
    int64_t position;
    const struct nde_held_value *same; /* an earlier node with that very array */
    const struct nde_held_value *base; /* a node whose contiguous array has all of this one's elements */
    bool gives_name;                   /* to its tensor */
    int64_t tensor;                    /* the first of them, if it is stored itself */
    nde_sparse_parts parts;
} held_value;

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/* The offsets of a dense array's lowest element, and of that after its highest. */
static int64_t bound_of(const nde_array *a, bool is_end)
{
    int64_t bound = a->offset + (is_end && a->size > 0);
    for (int32_t axis = 0; axis < a->ndim && a->size > 0; axis++)
        if ((a->strides[axis] > 0) == is_end)
            bound += a->strides[axis] * (a->shape[axis] - 1);
    return bound;
}

/* 0 for two handles of one array. Within a storage, an array comes before those that it may be the base of. */
static int compare_arrays(const nde_array *a, const nde_array *b)
{
    const nde_array *arrays[] = {a, b};
    enum { N_KEYS = 9 };
    int64_t keys[2][N_KEYS];
    for (int i = 0; i < 2; i++) {
        const nde_array *x = arrays[i], *dense = x->storage ? x : nde_part(x, NDE_VALUES);
        const int64_t own[N_KEYS] = {(intptr_t)dense->storage,
                                     nde_layout_of(x),
                                     x->storage ? 0 : (intptr_t)nde_part(x, NDE_INDICES)->storage,
                                     x->storage ? 0 : nde_sparse_of(x)->split,
                                     bound_of(dense, false),
                                     -bound_of(dense, true),
                                     !nde_array_is_contiguous(dense),
                                     dense->offset,
                                     x->ndim};
        memcpy(keys[i], own, sizeof own);
    }
    int order = 0;
    for (int k = 0; k < N_KEYS && !order; k++)
        order = COMPARE(keys[0][k], keys[1][k]);
    for (int32_t axis = 0; !order && axis < a->ndim; axis++)
        order = a->shape[axis] != b->shape[axis] ? COMPARE(a->shape[axis], b->shape[axis])
                                                 : COMPARE(a->strides[axis], b->strides[axis]);
    return order;
}

static int by_array(const void *first, const void *second)
{
    const held_value *a = *(held_value *const *)first, *b = *(held_value *const *)second;
    const int order = compare_arrays(a->array, b->array);
    return order ? order : COMPARE(a->position, b->position);
}

static int by_name(const void *first, const void *second)
{
    const held_value *a = *(held_value *const *)first, *b = *(held_value *const *)second;
    const int order = strcmp(a->name, b->name);
    return order ? order : COMPARE(a->position, b->position);
}

static void find_sharing(held_value **sorted, int64_t count)
{
    qsort((void *)sorted, (size_t)count, sizeof(held_value *), by_array);
    const held_value *first = NULL, *base = NULL;
    for (int64_t i = 0; i < count; i++) {
        held_value *held = sorted[i];
        const nde_array *a = held->array;
        if (first && compare_arrays(first->array, a) == 0) {
            held->same = first;
            continue;
        }
        first = held;
        if (!a->storage || a->size == 0)
            continue;
        if (base && base->array->storage == a->storage && bound_of(a, true) <= bound_of(base->array, true))
            held->base = base;
        else if (nde_array_is_contiguous(a))
            base = held;
    }
}

/* Other tensors are named by '#' and their node's position. */
static void choose_names(held_value **sorted, int64_t count)
{
    qsort((void *)sorted, (size_t)count, sizeof(held_value *), by_name);
    enum { LONGEST_NAME = 1000 }; /* a "value" has it too, and the reader limits that */
    const char *taken = "";
    for (int64_t i = 0; i < count; i++) {
        held_value *held = sorted[i];
        held->gives_name = !held->same && !held->base && held->array->storage && strcmp(held->name, taken) != 0 &&
                           held->name[0] != '#' && strcmp(held->name, NDE_SAFETENSORS_METADATA) != 0 &&
                           strlen(held->name) <= LONGEST_NAME && nde_is_utf8(held->name, strlen(held->name));
        taken = held->gives_name ? held->name : taken;
    }
}

static bool add_tensor(nde_value_plan *plan, const held_value *held, nde_array *tensor, const char *part)
{
    nde_text name = {0};
    if (held->gives_name)
        nde_text_add(&name, "%s", held->name);
    else
        nde_text_add(&name, "#%" PRId64 "%s%s", held->position, *part ? "." : "", part);
    plan->names[plan->n_tensors] = name.data;
    plan->tensors[plan->n_tensors++] = tensor;
    return !name.failed;
}

static bool add_tensors(nde_scope *s, nde_value_plan *plan, held_value *held, nde_file_fault *fault)
{
    held->tensor = plan->n_tensors;
    if (held->array->storage)
        return add_tensor(plan, held, held->array, "") || nde_file_fail_memory(fault);
    held->parts = nde_parts_as_they_lie(s, held->array);
    if (!nde_scope_is_ok(s))
        return nde_file_fail_as_scope(fault, s) || nde_file_blame(fault, held->name);
    for (int part = 0; part < nde_count_parts(held->parts.layout); part++)
        if (!add_tensor(plan, held, held->parts.at[part], nde_part_words[part]))
            return nde_file_fail_memory(fault);
    return true;
}

bool nde_plan_values(nde_scope *s, const nde_graph *graph, nde_value_plan *plan, nde_file_fault *fault)
{
    size_t room = 1;
    for (int64_t i = 0; i < graph->n_nodes; i++)
        room += nde_holds_value(nde_node_at(graph, i));
    plan->held = nde_malloc(room * sizeof(held_value));
    plan->names = (char **)nde_malloc(room * NDE_MOST_PARTS * sizeof(char *));
    plan->tensors = (nde_array **)nde_malloc(room * NDE_MOST_PARTS * sizeof(nde_array *));
    held_value **sorted =
        plan->held && plan->names && plan->tensors ? (held_value **)nde_malloc(room * sizeof(held_value *)) : NULL;
    if (!sorted)
        return nde_file_fail_memory(fault);
    for (int64_t i = 0; i < graph->n_nodes; i++) {
        const nde_node *node = nde_node_at(graph, i);
        if (!nde_holds_value(node))
            continue;
        held_value *held = sorted[plan->n_held] = &plan->held[plan->n_held];
        *held = (held_value){.array = node->object.parts[0], .name = node->name, .position = i};
        plan->n_held++;
    }
    find_sharing(sorted, plan->n_held);
    choose_names(sorted, plan->n_held);
    nde_free((void *)sorted);
    for (int64_t i = 0; i < plan->n_held; i++)
        if (!plan->held[i].same && !plan->held[i].base && !add_tensors(s, plan, &plan->held[i], fault))
            return false;
    return true;
}

void nde_free_value_plan(nde_value_plan *plan)
{
    for (int64_t i = 0; i < plan->n_tensors; i++)
        nde_free(plan->names[i]);
    nde_free((void *)plan->names);
    nde_free((void *)plan->tensors);
    nde_free(plan->held);
}

static json_t *json_of_view(const nde_value_plan *plan, const held_value *held)
{
    const nde_array *a = held->array;
    int64_t strides[NDE_MAX_NDIM];
    for (int32_t axis = 0; axis < a->ndim; axis++)
        strides[axis] = a->shape[axis] == 1 ? 0 : a->strides[axis];
    return json_pack("{sssIsoso}", "tensor", plan->names[held->base->tensor], "offset",
                     (json_int_t)(a->offset - held->base->array->offset), "shape", nde_json_of_shape(a), "strides",
                     nde_json_of_integers(strides, a->ndim));
}

json_t *nde_json_of_value(const nde_value_plan *plan, int64_t number)
{
    const held_value *held = &plan->held[number];
    if (held->same)
        return json_pack("{sI}", "same_as", (json_int_t)held->same->position);
    if (held->base)
        return json_of_view(plan, held);
    char *const *names = plan->names + held->tensor;
    if (held->array->storage)
        return json_pack("{ss}", "tensor", names[0]);
    const nde_sparse_layout layout = held->parts.layout;
    return json_pack("{sssosissssss*}", "layout", nde_layout_words[layout], "shape", nde_json_of_shape(held->array),
                     "row_axes", (int)held->parts.row_axes, "values", names[NDE_VALUES], "indices", names[NDE_INDICES],
                     "starts", layout == NDE_ROW_SPARSE ? NULL : names[NDE_STARTS]);
}
