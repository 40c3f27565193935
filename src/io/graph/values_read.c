/* A node's "value": a tensor, a view of one, a sparse array, or an earlier node's. */
#include "io/graph/values.h"

#include "io/file.h"
#include "ops/core/symbol.h"

#include <stdlib.h>
#include <string.h>

static void *refuse(const nde_value_loader *loader, const char *cause)
{
    nde_file_fail(loader->fault, NDE_ERROR_FORMAT, "its value %s", cause);
    return NULL;
}

/* The tensor that a member names, or -1 with a fault. A sparse array copies its parts, so each may serve only one:
 * otherwise a small file could ask for any amount of memory. */
static int64_t find_tensor(const nde_value_loader *loader, const json_t *value, const char *member, bool is_part)
{
    const char *name = nde_json_text_of(json_object_get(value, member));
    const int64_t index = nde_file_find(loader->file, name);
    if (!name)
        nde_file_fail(loader->fault, NDE_ERROR_FORMAT, "its value has no name for \"%s\"", member);
    else if (index < 0)
        nde_file_fail(loader->fault, NDE_ERROR_FORMAT, "there is no tensor '%s'", nde_excerpt_of_name(name).text);
    else if (loader->loaded[index] && (is_part || !loader->loaded[index]->storage))
        nde_file_fail(loader->fault, NDE_ERROR_FORMAT, "tensor '%s' is part of a sparse array, and has another use",
                      nde_excerpt_of_name(name).text);
    else
        return index;
    return -1;
}

static nde_array *load_dense(const nde_value_loader *loader, const json_t *value)
{
    const int64_t index = find_tensor(loader, value, "tensor", false);
    if (index >= 0 && !loader->loaded[index])
        loader->loaded[index] = nde_file_try_load(loader->scope, loader->file, index, loader->fault);
    return index >= 0 ? loader->loaded[index] : NULL;
}

static bool lies_within(int64_t size, int64_t offset, const int64_t *shape, const int64_t *strides, int32_t ndim)
{
    int64_t low = offset, high = offset;
    for (int32_t axis = 0; axis < ndim; axis++) {
        int64_t reach, *bound = strides[axis] < 0 ? &low : &high;
        if (shape[axis] < 1 || strides[axis] <= -size || strides[axis] >= size ||
            __builtin_mul_overflow(strides[axis], shape[axis] - 1, &reach) ||
            __builtin_add_overflow(*bound, reach, bound))
            return false;
    }
    return low >= 0 && high < size;
}

/* Unless each axis steps over all that those with shorter steps reach. */
static bool may_repeat_elements(const nde_array *a)
{
    for (int32_t axis = 0; axis < a->ndim; axis++) {
        int64_t reach = 0;
        for (int32_t other = 0; other < a->ndim; other++)
            if (other != axis && llabs(a->strides[other]) <= llabs(a->strides[axis]))
                reach += llabs(a->strides[other]) * (a->shape[other] - 1);
        if (a->shape[axis] > 1 && llabs(a->strides[axis]) <= reach)
            return true;
    }
    return false;
}

static nde_array *load_view(const nde_value_loader *loader, const json_t *value)
{
    const json_t *offset = json_object_get(value, "offset");
    int64_t shape[NDE_MAX_NDIM], strides[NDE_MAX_NDIM];
    const int32_t ndim = nde_json_to_shape(json_object_get(value, "shape"), shape);
    if (json_object_size(value) != 4 || !json_is_integer(offset) || ndim < 0 ||
        nde_json_to_integers(json_object_get(value, "strides"), strides, NDE_MAX_NDIM) != ndim)
        return refuse(loader, "is a view, which has a tensor, an offset, a shape and as many strides");
    nde_array *base = load_dense(loader, value);
    if (!base)
        return NULL;
    if (!lies_within(base->size, json_integer_value(offset), shape, strides, ndim))
        return refuse(loader, "is a view that does not lie within its tensor");
    nde_array *view = nde_array_view(loader->scope, "view", base, shape, ndim);
    if (!view) {
        nde_file_fail_as_content(loader->fault, loader->scope);
        return NULL;
    }
    memcpy(view->strides, strides, (size_t)ndim * sizeof *strides);
    view->offset += json_integer_value(offset);
    view->read_only = base->read_only || may_repeat_elements(view);
    return view;
}

static nde_array *load_sparse(const nde_value_loader *loader, const json_t *value)
{
    nde_scope *s = loader->scope;
    const json_t *row_axes = json_object_get(value, "row_axes");
    nde_sparse_parts parts = {nde_json_to_word(json_object_get(value, "layout"), nde_layout_words, NDE_ROW_SPARSE + 1),
                              .row_axes = (int32_t)json_integer_value(row_axes)};
    int64_t shape[NDE_MAX_NDIM], tensors[NDE_MOST_PARTS];
    const int32_t ndim = nde_json_to_shape(json_object_get(value, "shape"), shape);
    const int n_parts = nde_count_parts(parts.layout);
    if (parts.layout < 0 || ndim < 0 || !json_is_integer(row_axes) || parts.row_axes != json_integer_value(row_axes) ||
        (parts.layout != NDE_CSR && parts.row_axes != 1) || json_object_size(value) != 3 + (size_t)n_parts)
        return refuse(loader, "is sparse, which has a known layout, a shape, row axes that suit those, and its parts");
    const int64_t mark = s->n_handles;
    for (int part = 0; part < n_parts; part++) {
        tensors[part] = find_tensor(loader, value, nde_part_words[part], true);
        parts.at[part] = tensors[part] < 0 ? NULL : nde_file_try_load(s, loader->file, tensors[part], loader->fault);
        if (!parts.at[part])
            return NULL;
    }
    nde_array *x = nde_scope_keep_only(s, mark, nde_from_parts(s, &parts, shape, ndim, loader->fault));
    for (int part = 0; part < n_parts; part++)
        loader->loaded[tensors[part]] = x;
    return x;
}

nde_array *nde_load_value(const nde_value_loader *loader, const json_t *value, nde_array *const *earlier,
                          int64_t n_earlier)
{
    const json_t *same = json_object_get(value, "same_as");
    if (!json_is_object(value))
        return refuse(loader, "is not an object");
    if (json_object_get(value, "layout"))
        return load_sparse(loader, value);
    if (!same)
        return json_object_size(value) > 1 ? load_view(loader, value) : load_dense(loader, value);
    const int64_t position = json_is_integer(same) && json_object_size(value) == 1 ? json_integer_value(same) : -1;
    const nde_node *node = position >= 0 && position < n_earlier ? nde_node_of(earlier[position]) : NULL;
    return node && nde_holds_value(node) ? node->object.parts[0]
                                         : refuse(loader, "is not that of an earlier parameter or constant");
}
