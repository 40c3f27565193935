/* What an index in the manner of NumPy selects. */
#ifndef NDE_OPS_INDEX_SELECTION_H
#define NDE_OPS_INDEX_SELECTION_H

#include "ops/index/gather_scatter.h"

#include <ndengine/indexing.h>

typedef struct nde_index_attributes {
    const int64_t *words;
    int32_t n_words;
} nde_index_attributes;

/* In the attributes' list, an item is its kind, start, stop and step. */
enum { NDE_ITEM_WORDS = 4, NDE_MOST_ITEMS = 2 * NDE_MAX_NDIM + 1 };

/* An array of the index, and the first axis of x that it takes. */
typedef struct nde_index_array {
    nde_array *array;
    int32_t axis;
} nde_index_array;

typedef struct nde_selection {
    /* The view that is left without the arrays' axes. */
    int32_t ndim;
    int64_t offset, shape[NDE_MAX_NDIM], strides[NDE_MAX_NDIM];

    int32_t n_arrays;
    int32_t arrays_at; /* the axis of that view before which their broadcast shape goes */
    nde_index_array arrays[NDE_MOST_ITEMS];
} nde_selection;

/* Reads the index of the call's first input; its arrays are the inputs after the operator's own. */
bool nde_select(const nde_application *call, nde_selection *selection);

/* The dtype and shape of what is selected. */
bool nde_infer_selected(nde_application *call);

/* For a selection with arrays. Waits for any masks. False with an error. */
bool nde_pick_selected(nde_picks *picks, const nde_application *call, const nde_selection *selection);

#endif
