#include "distributed/replicas.h"

#include "ops/sparse/sparse.h"

#include <ndengine/ndengine.h>

/* Smaller gradients are joined up to this size, since each collective costs a few delays. The others are not copied. */
enum { BUCKET_BYTES = 1 << 20 };

/* What a rank has for a parameter, if not so many rows of a row-sparse gradient. */
enum { NO_GRADIENT = -1, DENSE = -2 };

typedef struct averaging {
    nde_caller caller;
    nde_array *const *parameters;
    nde_array **gradients;
    int32_t count, n_ranks;
    int64_t *forms;    /* a row for each rank, which ends with whether its gradients are stale; then the means' */
    nde_array **parts; /* room for one a parameter, or one a rank */
} averaging;

/* Each collective of a call gets its own context, so that a rank that is out of step meets none of them. */
static const nde_caller *next(nde_caller *caller)
{
    caller->context++;
    return caller;
}

static nde_caller knowing_parameters(nde_caller caller, nde_array *const *parameters, int32_t count)
{
    for (int32_t i = 0; i < count; i++) {
        const nde_array *p = parameters[i];
        nde_add_to_context(&caller, p->dtype);
        nde_add_to_context(&caller, p->storage->device->type);
        for (int32_t axis = 0; axis < p->ndim; axis++)
            nde_add_to_context(&caller, (double)p->shape[axis]);
    }
    return caller;
}

nde_status nde_replicate(const nde_caller *caller, nde_array *const *parameters, int32_t count)
{
    nde_scope *s = caller->scope;
    nde_caller each = knowing_parameters(*caller, parameters, count);
    if (nde_barrier_for(next(&each)) != NDE_OK)
        return nde_scope_status(s);
    for (int32_t i = 0; i < count; i++) {
        const int64_t mark = s->n_handles;
        nde_array *values = nde_broadcast_for(next(&each), parameters[i], 0);
        if (nde_wait(s, values) == NDE_OK && nde_group_rank(each.group) != 0)
            nde_assign(s, parameters[i], values);
        nde_scope_keep_only(s, mark, NULL);
    }
    return nde_barrier_for(next(&each));
}

static int64_t *forms_of(const averaging *a, int32_t rank)
{
    return a->forms + rank * ((int64_t)a->count + 1);
}

/* DENSE, NO_GRADIENT, or the most rows that a rank has. */
static int64_t form_of_mean(const averaging *a, int32_t i)
{
    return forms_of(a, a->n_ranks)[i];
}

static void drop_stale_gradients(const averaging *a)
{
    bool any_is_fresh = false;
    for (int32_t rank = 0; rank < a->n_ranks; rank++)
        any_is_fresh |= !forms_of(a, rank)[a->count];
    for (int32_t rank = 0; rank < a->n_ranks && any_is_fresh; rank++) {
        for (int32_t i = 0; i < a->count && forms_of(a, rank)[a->count]; i++) {
            forms_of(a, rank)[i] = NO_GRADIENT;
            if (rank == nde_group_rank(a->caller.group))
                a->gradients[i] = NULL;
        }
    }
}

/* The forms are known at the call, so this does not wait for the backward pass. */
static bool exchange_forms(averaging *a, bool are_stale)
{
    nde_scope *s = a->caller.scope;
    const int64_t width = (int64_t)a->count + 1;
    for (int32_t i = 0; i < a->count; i++) {
        const nde_array *g = a->gradients[i];
        a->forms[i] = !g ? NO_GRADIENT : nde_layout_of(g) == NDE_ROW_SPARSE ? nde_part(g, NDE_INDICES)->size : DENSE;
    }
    a->forms[a->count] = are_stale;
    nde_device *device = s->device;
    s->device = &s->engine->cpu;
    nde_array *own = nde_from_host(s, a->forms, width, NDE_INT64, NDE_SHAPE(width));
    s->device = device;
    if (nde_read(s, nde_all_gather_for(next(&a->caller), own), a->forms, a->n_ranks * width, NDE_INT64) != NDE_OK)
        return false;
    drop_stale_gradients(a);
    for (int32_t i = 0; i < a->count; i++) {
        int64_t form = NO_GRADIENT;
        for (int32_t rank = 0; rank < a->n_ranks && form != DENSE; rank++)
            form = forms_of(a, rank)[i] == DENSE ? DENSE : nde_larger(form, forms_of(a, rank)[i]);
        forms_of(a, a->n_ranks)[i] = form;
    }
    return true;
}

static nde_array *dense_gradient(const averaging *a, int32_t i)
{
    nde_scope *s = a->caller.scope;
    nde_array *g = a->gradients[i];
    return !g ? nde_zeros_like(s, a->parameters[i], NDE_DEFAULT_DTYPE) : nde_sparse_of(g) ? nde_to_dense(s, g) : g;
}

/* ---- Row-sparse gradients: the mean has every rank's rows ---- */

static nde_array *zero_rows(nde_scope *s, const nde_array *like, int64_t count, nde_dtype dtype, int32_t ndim)
{
    int64_t shape[NDE_MAX_NDIM];
    memcpy(shape, like->shape, (size_t)ndim * sizeof *shape);
    shape[0] = count;
    return nde_create(s, shape, ndim, nde_device_of(like), nde_device_id(like), true, dtype);
}

/* `own` is NULL for no rows. They travel padded to the most that a rank has. */
static nde_array *gather_rows(averaging *a, int32_t i, nde_array *own, nde_dtype dtype, int32_t ndim)
{
    nde_scope *s = a->caller.scope;
    const int64_t most = form_of_mean(a, i);
    nde_array *padding = zero_rows(s, a->parameters[i], most - (own ? own->shape[0] : 0), dtype, ndim);
    nde_array *all =
        nde_all_gather_for(next(&a->caller), own ? nde_concat(s, (nde_array *[]){own, padding}, 2, 0) : padding);
    for (int32_t rank = 0; rank < a->n_ranks; rank++)
        a->parts[rank] = nde_slice(s, all, 0, rank * most, rank * most + nde_larger(forms_of(a, rank)[i], 0), 1);
    return nde_concat(s, a->parts, a->n_ranks, 0);
}

static void average_rows(averaging *a, int32_t i)
{
    nde_scope *s = a->caller.scope;
    const nde_array *p = a->parameters[i], *g = a->gradients[i];
    nde_array *rows = gather_rows(a, i, g ? nde_part(g, NDE_INDICES) : NULL, NDE_INT64, 1);
    nde_array *values = gather_rows(a, i, g ? nde_part(g, NDE_VALUES) : NULL, p->dtype, p->ndim);
    a->gradients[i] = nde_from_rows(s, rows, nde_divide(s, values, nde_int(s, a->n_ranks)), p->shape[0]);
}

/* ---- Dense gradients ---- */

/* Small gradients of one dtype and device: those of the parameters from `last` down. */
typedef struct bucket {
    int32_t last;
    int64_t bytes; /* at least 1 unless it has none */
} bucket;

enum { N_KINDS = 2 * NDE_N_DTYPES, NO_BUCKET = -1 };

static int64_t bytes_of(const nde_array *x)
{
    return x->size * nde_itemsize(x->dtype);
}

static int bucket_of(const averaging *a, int32_t i)
{
    const nde_array *p = a->parameters[i];
    if (form_of_mean(a, i) != DENSE || bytes_of(p) >= BUCKET_BYTES)
        return NO_BUCKET;
    return 2 * p->dtype + (p->storage->device->type != NDE_CPU);
}

static void average_bucket(averaging *a, int kind, int32_t first, int32_t last)
{
    nde_scope *s = a->caller.scope;
    int32_t count = 0;
    for (int32_t i = first; i <= last; i++)
        if (bucket_of(a, i) == kind)
            a->parts[count++] = dense_gradient(a, i);
    nde_array *means = nde_all_reduce_for(next(&a->caller), nde_concat(s, a->parts, count, NDE_NONE), NDE_REDUCE_MEAN);
    int64_t at = 0;
    for (int32_t i = first; i <= last; i++) {
        const nde_array *p = a->parameters[i];
        if (bucket_of(a, i) == kind) {
            a->gradients[i] = nde_reshape(s, nde_slice(s, means, 0, at, at + p->size, 1), p->shape, p->ndim);
            at += p->size;
        }
    }
}

/* From the last parameter to the first, which is the order in which a backward pass usually reaches them. */
static void average_all(averaging *a)
{
    bucket buckets[N_KINDS] = {{0}};
    for (int32_t i = a->count - 1; i >= 0; i--) {
        const int kind = bucket_of(a, i);
        if (kind != NO_BUCKET) {
            bucket *b = &buckets[kind];
            *b = (bucket){b->bytes ? b->last : i, b->bytes + nde_larger(bytes_of(a->parameters[i]), 1)};
            if (b->bytes >= BUCKET_BYTES) {
                average_bucket(a, kind, i, b->last);
                b->bytes = 0;
            }
        } else if (form_of_mean(a, i) == DENSE) {
            a->gradients[i] = nde_all_reduce_for(next(&a->caller), dense_gradient(a, i), NDE_REDUCE_MEAN);
        } else if (form_of_mean(a, i) != NO_GRADIENT) {
            average_rows(a, i);
        }
    }
    for (int kind = 0; kind < N_KINDS; kind++)
        if (buckets[kind].bytes)
            average_bucket(a, kind, 0, buckets[kind].last);
}

bool nde_average_gradients(const nde_caller *caller, nde_array *const *parameters, nde_array **gradients, int32_t count,
                           bool are_stale)
{
    averaging a = {knowing_parameters(*caller, parameters, count), parameters, gradients, count,
                   .n_ranks = nde_group_size(caller->group)};
    a.forms = nde_malloc(((size_t)a.n_ranks + 1) * ((size_t)count + 1) * sizeof *a.forms);
    a.parts = (nde_array **)nde_malloc((size_t)nde_larger(count, a.n_ranks) * sizeof(nde_array *));
    if (!a.forms || !a.parts) {
        nde_scope_fail(caller->scope, NDE_ERROR_MEMORY, "out of memory for the gradients' buckets");
        nde_barrier_for(caller);
    }
    const bool has_begun = a.forms && a.parts && exchange_forms(&a, are_stale);
    if (has_begun)
        average_all(&a);
    nde_free(a.forms);
    nde_free((void *)a.parts);
    return has_begun;
}
