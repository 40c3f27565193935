/* Random calls on a pool of handles of every kind. A buffer always has exactly the room that its count claims, so that
 * AddressSanitizer sees any access past it. All else about an argument may be wrong. */
#ifndef TESTS_FUZZ_H
#define TESTS_FUZZ_H

#include "support/harness.h"
#include "support/random_array.h"

#include <stdatomic.h>

/* A larger dense result is not used again, since a reduction of it might take for ever. */
enum { POOL_SIZE = 48, FEW = 4, MOST_SCRATCH = 256, LARGEST_KEPT = 2000, MOST_ARGUMENTS = 12 };

typedef struct fuzzer {
    dice dice;
    nde_scope *own, *foreign; /* of two engines */
    nde_scope *s;             /* for the call in hand: usually the first, but maybe the other, a failed one or NULL */
    nde_array *pool[POOL_SIZE];
    nde_sequences *batches[FEW];
    nde_graph *graphs[FEW];
    void *scratch[MOST_SCRATCH];
    int n_scratch;
    atomic_int callbacks; /* that are still due */
    int64_t turn;
    const char *call, *complaint;
} fuzzer;

/* ---- Arguments ---- */

/* Zeroed, and freed after the call. Now and then NULL, from the second. */
void *scratch(fuzzer *f, int64_t count, size_t item_size);
void *scratch_or_null(fuzzer *f, int64_t count, size_t item_size);

int64_t any_integer(fuzzer *f);
int32_t any_count(fuzzer *f);
double any_real(fuzzer *f);
nde_dtype any_dtype(fuzzer *f);
const char *any_name(fuzzer *f);

typedef struct list {
    int64_t *items;
    int32_t count;
} list;
list any_shape(fuzzer *f);
list any_list(fuzzer *f);

/* Elements that are mostly 0, 1 and 2. */
void *any_elements(fuzzer *f, int64_t count, nde_dtype dtype);

/* Small and sound: dense, or one time in `sparse_odds` sparse. */
nde_array *plain_array(fuzzer *f, nde_scope *s, int64_t sparse_odds);

/* Of any kind, for the pool. */
nde_array *new_handle(fuzzer *f);

nde_array *any_array(fuzzer *f);
nde_array **any_arrays(fuzzer *f, int32_t count);

typedef struct operator_call {
    const nde_operator *op;
    int32_t n_inputs, n_attributes;
    nde_attribute *attributes;
} operator_call;
operator_call any_operator_call(fuzzer *f);

/* ---- Results ---- */

void require(fuzzer *f, bool holds, const char *complaint);
bool is_small(const nde_array *a);
void keep(fuzzer *f, nde_array *a);

/* Each makes one call of its topic, that of `turn`, and otherwise lowers that by the number that it has. */
void call_on_arrays(fuzzer *f);
void call_on_memory(fuzzer *f);
void call_on_objects(fuzzer *f);
void call_on_values(fuzzer *f);
void call_on_files(fuzzer *f);

/* The same for any listed operator, which is no one's turn. */
void call_operator(fuzzer *f);

#endif
