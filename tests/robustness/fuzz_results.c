/* What every call owes its caller, and the pool that its results go to. */
#include "robustness/fuzz_turns.h"

static nde_array *const unset = (nde_array *)8; /* NOLINT(performance-no-int-to-ptr) */

void require(fuzzer *f, bool holds, const char *complaint)
{
    if (!holds && !f->complaint)
        f->complaint = complaint;
}

static bool is_ok(const fuzzer *f)
{
    return nde_scope_status(f->s) == NDE_OK;
}

bool is_small(const nde_array *a)
{
    double size = 1;
    for (int32_t axis = 0; axis < nde_ndim(a); axis++)
        size *= nde_shape(a)[axis] == NDE_OPEN ? 3 : (double)nde_shape(a)[axis];
    return size <= LARGEST_KEPT;
}

/* A huge input is harmless, since no dense value suits it. */
void keep(fuzzer *f, nde_array *a)
{
    if (!a || !(is_small(a) || nde_layout_of(a) > NDE_DENSE || nde_node_kind_of(a) == NDE_NODE_INPUT))
        return;
    nde_array **place = &f->pool[roll(&f->dice, POOL_SIZE)], *old = *place;
    *place = nde_retain(a);
    nde_release(old);
}

void check_array(fuzzer *f, nde_array *a)
{
    require(f, (a != NULL) == is_ok(f), "a handle must be NULL exactly if there is an error");
    int64_t size = 1;
    bool is_open = false, is_empty = false, overflows = false;
    for (int32_t axis = 0; axis < nde_ndim(a); axis++) {
        const int64_t extent = nde_shape(a)[axis];
        require(f, extent >= 0 || (extent == NDE_OPEN && nde_is_symbol(a)), "an extent is negative");
        is_open |= extent == NDE_OPEN;
        is_empty |= extent == 0;
        overflows |= __builtin_mul_overflow(size, extent, &size);
    }
    require(f, !a || is_open || is_empty || (!overflows && nde_size(a) == size), "the size is not the shape's");
    require(f, nde_ndim(a) <= NDE_MAX_NDIM && (!a || nde_dtype_name(nde_dtype_of(a))), "a bad rank or dtype");
    keep(f, a);
}

void check_batch(fuzzer *f, nde_sequences *batch)
{
    require(f, (batch != NULL) == is_ok(f), "a batch must be NULL exactly if there is an error");
    if (!batch || !is_small(nde_sequences_steps(f->s, batch)))
        return;
    nde_sequences **place = &f->batches[roll(&f->dice, FEW)], *old = *place;
    *place = nde_sequences_retain(batch);
    nde_sequences_release(old);
}

void check_graph(fuzzer *f, nde_graph *graph)
{
    require(f, (graph != NULL) == is_ok(f), "a graph must be NULL exactly if there is an error");
    if (!graph)
        return;
    nde_graph **place = &f->graphs[roll(&f->dice, FEW)], *old = *place;
    *place = nde_graph_retain(graph);
    nde_graph_release(old);
}

void check_status(fuzzer *f, nde_status status)
{
    require(f, status == nde_scope_status(f->s), "the status is not the scope's");
}

void check_number(fuzzer *f, int64_t number)
{
    require(f, is_ok(f) ? number >= 0 : number == -1, "a number must be -1 exactly if there is an error");
}

nde_array **any_places(fuzzer *f, int64_t count)
{
    nde_array **places = scratch_or_null(f, count, sizeof(nde_array *));
    for (int64_t i = 0; places && i < count; i++)
        places[i] = unset;
    return places;
}

/* After a success some may be left over. */
void check_places(fuzzer *f, nde_array **places, int64_t count)
{
    for (int64_t i = 0; places && i < count; i++) {
        require(f, is_ok(f) || !places[i], "an error must set each result to NULL");
        if (places[i] != unset)
            check_array(f, places[i]);
    }
}
