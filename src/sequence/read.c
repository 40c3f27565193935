/* Copying batches and sequences out. Every buffer is checked before any is written. */
#include "ops/core/shapes.h"
#include "sequence/host_rows.h"

#include <inttypes.h>
#include <ndengine/ndengine.h>

static int64_t product_of_extents(const nde_array *x, int32_t from, int32_t to)
{
    return nde_extent_over(x->shape + from, to - from, UINT64_MAX);
}

/* The axes before `axis` become the rows. */
static nde_array *as_matrix(nde_scope *s, nde_array *x, int32_t axis)
{
    if (x->ndim == 2 && axis == 1)
        return x;
    int64_t shape[] = {product_of_extents(x, 0, axis), product_of_extents(x, axis, x->ndim)};
    return (nde_is_sparse(x) ? nde_sparse_reshape : nde_reshape)(s, x, shape, 2);
}

static bool check_has_elements(const nde_host_call *call, const nde_array *x)
{
    if (!x)
        return nde_host_refuse(call, NDE_ERROR_ARGUMENT, "the array is NULL");
    return !nde_is_symbol(x) || nde_host_refuse(call, NDE_ERROR_UNSUPPORTED, "a symbol has no elements to read");
}

static nde_status read_array(nde_scope *s, const char *name, const nde_read_form *form, nde_array *x, bool by_columns,
                             void *out)
{
    nde_host_call call;
    if (!nde_host_begin(&call, s, name) || !check_has_elements(&call, x))
        return nde_scope_status(s);
    bool one_hot = form == &nde_one_hot_form;
    nde_host_rows rows = {0};
    if (!out)
        nde_host_refuse(&call, NDE_ERROR_ARGUMENT, "the buffer is NULL");
    else if (one_hot ? x->ndim == 0 : x->ndim != 2)
        nde_host_refuse(&call, NDE_ERROR_SHAPE, "shape %s is not that of %s", NDE_SHAPE_TEXT(x),
                        one_hot ? "one-hot lines" : "a matrix");
    else if (nde_fetch_rows(&call, as_matrix(s, x, x->ndim - 1), by_columns, &rows) &&
             form->check(&call, &rows, 0, rows.rows, out))
        form->write(&rows, 0, rows.rows, out);
    nde_free_rows(&rows);
    nde_host_end(&call, NULL);
    return s->error.status;
}

nde_status nde_read_one_hot(nde_scope *s, nde_array *x, nde_host_buffer *indices)
{
    return read_array(s, "read_one_hot", &nde_one_hot_form, x, false, indices);
}

nde_status nde_read_csr(nde_scope *s, nde_array *matrix, nde_sparse_buffers *out)
{
    return read_array(s, "read_csr", &nde_compressed_form, matrix, false, out);
}

nde_status nde_read_csc(nde_scope *s, nde_array *matrix, nde_sparse_buffers *out)
{
    return read_array(s, "read_csc", &nde_compressed_form, matrix, true, out);
}

/* ---- Sequences ---- */

typedef struct batch_reader {
    nde_host_call call;
    nde_array *steps;
    int64_t *lengths, count;
    nde_host_rows rows;
} batch_reader;

/* They decide how much is written, so they are checked here even if the batch was. */
static bool fetch_lengths(batch_reader *r, nde_array *lengths)
{
    r->lengths = nde_host_allocate(&r->call, r->count, sizeof(int64_t));
    if (!r->lengths || nde_read(r->call.scope, lengths, r->lengths, r->count, NDE_INT64) != NDE_OK)
        return false;
    int64_t left = r->steps->shape[0];
    for (int64_t i = 0; i < r->count && left >= 0; i++)
        left = r->lengths[i] < 0 ? -1 : left - r->lengths[i];
    return left == 0 || nde_host_refuse(&r->call, NDE_ERROR_SHAPE, "the lengths do not add up to the %" PRId64 " steps",
                                        r->steps->shape[0]);
}

static bool open_batch(batch_reader *r, nde_sequences *batch, const void *out)
{
    nde_scope *s = r->call.scope;
    if (!batch)
        return nde_host_refuse(&r->call, NDE_ERROR_ARGUMENT, "the batch is NULL");
    r->steps = nde_sequences_steps(s, batch);
    nde_array *lengths = nde_sequences_lengths(s, batch);
    if (!check_has_elements(&r->call, r->steps) || !check_has_elements(&r->call, lengths) ||
        !nde_check_host_list(&r->call, out, r->count))
        return false;
    if (r->count != lengths->size)
        return nde_host_refuse(&r->call, NDE_ERROR_SHAPE, "there are %" PRId64 " sequences, but buffers for %" PRId64,
                               lengths->size, r->count);
    return fetch_lengths(r, lengths);
}

static bool fill_items(batch_reader *r, const nde_read_form *form, int64_t rows_a_step, char *out)
{
    for (int64_t i = 0, first = 0; i < r->count; first += r->lengths[i++] * rows_a_step) {
        r->call.sequence = i;
        if (!form->check(&r->call, &r->rows, first, r->lengths[i] * rows_a_step, out + (size_t)i * form->item_size))
            return false;
    }
    for (int64_t i = 0, first = 0; i < r->count; first += r->lengths[i++] * rows_a_step)
        form->write(&r->rows, first, r->lengths[i] * rows_a_step, out + (size_t)i * form->item_size);
    return true;
}

static void read_sparsely(batch_reader *r, const nde_read_form *form, void *out)
{
    int32_t axis = form == &nde_one_hot_form ? r->steps->ndim - 1 : 1;
    if (axis == 0)
        nde_host_refuse(&r->call, NDE_ERROR_SHAPE, "a one-hot sample needs at least one axis");
    else if (nde_fetch_rows(&r->call, as_matrix(r->call.scope, r->steps, axis), false, &r->rows))
        fill_items(r, form, product_of_extents(r->steps, 1, axis), out);
}

static void read_densely(batch_reader *r, nde_host_buffer *out)
{
    nde_scope *s = r->call.scope;
    bool only_measures = true;
    for (int64_t i = 0; i < r->count; i++)
        only_measures = only_measures && nde_is_only_measured(&out[i]);
    if (nde_is_sparse(r->steps) && !only_measures) {
        read_sparsely(r, &nde_dense_form, out);
        return;
    }
    /* One transfer, and not one a sequence. */
    bool is_fetched = !only_measures && nde_device_of(r->steps) != NDE_CPU;
    nde_array *steps = is_fetched ? nde_to_device(s, r->steps, NDE_CPU, 0) : r->steps;
    r->rows.cols = product_of_extents(r->steps, 1, r->steps->ndim);
    r->rows.dtype = r->steps->dtype;
    if ((!only_measures && nde_wait(s, steps) != NDE_OK) || !fill_items(r, &nde_dense_form, 1, (char *)out))
        return;
    for (int64_t i = 0, first = 0; i < r->count && nde_scope_is_ok(s); first += r->lengths[i++]) {
        if (!out[i].data)
            continue;
        int64_t mark = s->n_handles;
        nde_read(s, nde_slice(s, steps, 0, first, first + r->lengths[i], 1), out[i].data, out[i].count, out[i].dtype);
        nde_scope_keep_only(s, mark, NULL);
    }
}

static nde_status read_sequences(nde_scope *s, const char *name, const nde_read_form *form, nde_sequences *batch,
                                 void *out, int64_t count)
{
    batch_reader r = {.count = count};
    if (!nde_host_begin(&r.call, s, name))
        return nde_scope_status(s);
    if (open_batch(&r, batch, out)) {
        if (form == &nde_dense_form)
            read_densely(&r, out);
        else
            read_sparsely(&r, form, out);
    }
    nde_free(r.lengths);
    nde_free_rows(&r.rows);
    nde_host_end(&r.call, NULL);
    return s->error.status;
}

nde_status nde_sequences_read_dense(nde_scope *s, nde_sequences *batch, nde_host_buffer *out, int64_t count)
{
    return read_sequences(s, "sequences_read_dense", &nde_dense_form, batch, out, count);
}

nde_status nde_sequences_read_one_hot(nde_scope *s, nde_sequences *batch, nde_host_buffer *out, int64_t count)
{
    return read_sequences(s, "sequences_read_one_hot", &nde_one_hot_form, batch, out, count);
}

nde_status nde_sequences_read_csc(nde_scope *s, nde_sequences *batch, nde_sparse_buffers *out, int64_t count)
{
    return read_sequences(s, "sequences_read_csc", &nde_compressed_form, batch, out, count);
}
