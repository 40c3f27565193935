/* Choosing the next token from a language model's logits. */
#ifndef EXAMPLES_SAMPLING_H
#define EXAMPLES_SAMPLING_H

#include <ndengine/ndengine.h>

typedef struct sampling {
    double temperature; /* 0: always the likeliest token */
    int64_t top_k;      /* only so many of the likeliest; 0 for all */
    double top_p;       /* of those, only the fewest that have this share of the probability */
    int64_t seed;
} sampling;

/* `logits` is (1, ids). Each `step` has a draw of its own. Complains if it fails. */
bool choose_token(nde_scope *s, nde_array *logits, const sampling *how, int64_t step, int32_t *id);

#endif
