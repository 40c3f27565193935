#include "sampling.h"

#include "command.h"

#include <math.h>

static nde_array *draw(nde_scope *s, nde_array *logits, nde_array *largest, const sampling *how, int64_t step)
{
    const int64_t n_ids = nde_size(logits), k = how->top_k && how->top_k < n_ids ? how->top_k : n_ids;
    nde_array *ids = NULL;
    if (k < n_ids || how->top_p < 1)
        logits = nde_top_k(s, logits, k, -1, true, &ids);
    /* So no temperature is low enough to overflow upwards. */
    logits = nde_astype(s, nde_subtract(s, logits, largest), NDE_FLOAT64);
    logits = nde_divide(s, logits, nde_float(s, how->temperature));
    if (how->top_p < 1) {
        nde_array *likelier = nde_slice(s, nde_cumulative_sum(s, nde_softmax(s, logits, -1), -1, true), -1, 0, k, 1);
        logits = nde_where(s, nde_less(s, likelier, nde_float(s, how->top_p)), logits, nde_float(s, -INFINITY));
    }
    /* An odd factor keeps the draws of neighbouring seeds apart. */
    nde_array *drawn = nde_random_categorical(s, (uint64_t)how->seed * 0x9E3779B97F4A7C15U + (uint64_t)step, logits);
    return ids ? nde_take(s, ids, drawn, -1) : drawn;
}

bool choose_token(nde_scope *s, nde_array *logits, const sampling *how, int64_t step, int32_t *id)
{
    nde_array *largest = nde_max(s, logits, NDE_ALL_AXES, false);
    float top = 0;
    if (NDE_READ(s, largest, &top, 1) == NDE_OK && !isfinite(top))
        return complain("the model's output is not finite");
    int64_t chosen = 0;
    NDE_READ(s, how->temperature > 0 ? draw(s, logits, largest, how, step) : nde_argmax(s, logits, NDE_ALL_AXES, false),
             &chosen, 1);
    *id = (int32_t)chosen;
    return succeeded(s);
}
