#include "io/npz/scipy.h"

#include "io/arrays/sparse_forms.h"

#include <ndengine/ndengine.h>
#include <string.h>

enum { MOST_INDEX_MEMBERS = 2, FORMAT_LETTERS = 3 };

typedef struct members {
    nde_array *data, *indices[MOST_INDEX_MEMBERS];
    int64_t shape[NDE_MAX_NDIM];
    int32_t ndim;
} members;

/* SciPy lets the indices and the data go on beyond the last row's end. */
static bool cut_to_last_start(nde_scope *s, members *m)
{
    int64_t count = 0;
    NDE_READ(s, nde_slice(s, m->indices[0], 0, -1, NDE_NONE, 1), &count, 1);
    m->indices[1] = nde_slice(s, m->indices[1], 0, 0, count, 1);
    m->data = nde_slice(s, m->data, 0, 0, count, 1);
    return nde_scope_is_ok(s);
}

static nde_array *build_csr(nde_scope *s, members *m)
{
    cut_to_last_start(s, m);
    nde_array *x =
        nde_from_csr(s, m->indices[0], m->indices[1], m->data, m->ndim == 1 ? 1 : m->shape[0], m->shape[m->ndim - 1]);
    return m->ndim == 1 ? nde_sparse_reshape(s, x, m->shape, 1) : x;
}

static nde_array *build_csc(nde_scope *s, members *m)
{
    cut_to_last_start(s, m);
    return nde_from_csc(s, m->indices[0], m->indices[1], m->data, m->shape[0], m->shape[1]);
}

static nde_array *build_bsr(nde_scope *s, members *m)
{
    return cut_to_last_start(s, m) ? nde_sparse_from_blocks(s, m->indices[0], m->indices[1], m->data, m->shape) : NULL;
}

static nde_array *build_dia(nde_scope *s, members *m)
{
    return nde_sparse_from_diagonals(s, m->indices[0], m->data, m->shape);
}

static nde_array *build_coo_matrix(nde_scope *s, members *m)
{
    return nde_sparse_from_coordinates(s, m->indices, m->data, m->shape, 2);
}

static nde_array *build_coo(nde_scope *s, members *m)
{
    nde_array *all = m->indices[0], *coordinates[NDE_MAX_NDIM];
    if (all->ndim != 2 || all->shape[0] != m->ndim)
        return nde_scope_fail(s, NDE_ERROR_SHAPE, "coords of shape %s do not suit shape %s", NDE_SHAPE_TEXT(all),
                              NDE_LIST_TEXT(m->shape, m->ndim));
    for (int32_t axis = 0; axis < m->ndim; axis++)
        coordinates[axis] = nde_getitem(s, all, &(nde_index)NDE_AT(axis), 1);
    return nde_sparse_from_coordinates(s, coordinates, m->data, m->shape, m->ndim);
}

static const struct nde_scipy_form {
    const char *format;
    const char *indices[MOST_INDEX_MEMBERS];
    int32_t least_ndim, most_ndim;
    nde_array *(*build)(nde_scope *s, members *m);
} forms[] = {
    {"csr", {"indptr", "indices"}, 1, 2, build_csr}, {"csc", {"indptr", "indices"}, 2, 2, build_csc},
    {"bsr", {"indptr", "indices"}, 2, 2, build_bsr}, {"dia", {"offsets"}, 2, 2, build_dia},
    {"coo", {"row", "col"}, 2, 2, build_coo_matrix}, {"coo", {"coords"}, 1, NDE_MAX_NDIM, build_coo},
};

static const nde_entry *member_named(const nde_catalog *catalog, const char *name)
{
    const int64_t index = nde_name_index_find(&catalog->by_name, name);
    return index >= 0 ? &catalog->entries[index] : NULL;
}

static bool has_just_its_members(const nde_catalog *catalog, const nde_scipy_form *form)
{
    const char *const names[] = {"format", "shape", "data", form->indices[0], form->indices[1]};
    int64_t count = member_named(catalog, "_is_array") != NULL;
    for (size_t i = 0; i < sizeof names / sizeof names[0] && names[i]; i++, count++)
        if (!member_named(catalog, names[i]))
            return false;
    return count == catalog->count;
}

/* It is bytes, or UTF-32 in either byte order. Leaves `letters` empty for anything else. */
static bool read_format(nde_archive *archive, const nde_entry *entry, char *letters, nde_file_fault *fault)
{
    char text[FORMAT_LETTERS * sizeof(uint32_t)];
    const nde_stored_array *stored = &entry->stored;
    if (entry->refusal_status != NDE_ERROR_DTYPE || stored->bytes > (int64_t)sizeof text)
        return true;
    nde_member member;
    if (!nde_member_open(&member, archive, entry->position, stored->offset + stored->bytes, fault))
        return false;
    const bool ok =
        member.source.read(&member, stored->offset, text, stored->bytes, fault) && nde_member_verify(&member, fault);
    nde_member_close(&member);
    for (int64_t i = 0; ok && i < stored->bytes; i++)
        if (text[i])
            *letters++ = text[i];
    return ok;
}

bool nde_scipy_recognise(nde_archive *archive, const nde_catalog *catalog, const nde_scipy_form **form,
                         nde_file_fault *fault)
{
    *form = NULL;
    for (size_t i = 0; i < sizeof forms / sizeof forms[0] && !*form; i++) {
        char letters[FORMAT_LETTERS * sizeof(uint32_t) + 1] = "";
        if (has_just_its_members(catalog, &forms[i]) &&
            !read_format(archive, member_named(catalog, "format"), letters, fault))
            return nde_file_blame(fault, "format");
        if (strcmp(letters, forms[i].format) == 0)
            *form = &forms[i];
    }
    return true;
}

static nde_array *load_member(nde_scope *s, nde_archive *archive, const nde_entry *entry, bool is_integral,
                              nde_progress *progress, nde_file_fault *fault)
{
    nde_array *a = NULL;
    if (entry->refusal)
        nde_file_fail(fault, entry->refusal_status, "%s", entry->refusal);
    else if (is_integral && !nde_isdtype(entry->stored.dtype, NDE_SIGNED_INTEGERS | NDE_UNSIGNED_INTEGERS))
        nde_file_fail(fault, NDE_ERROR_FORMAT, "it is %s, not integers", nde_dtype_name(entry->stored.dtype));
    else
        a = nde_npz_load(s, archive, entry, progress, fault);
    if (!a)
        nde_file_blame(fault, entry->name);
    return a;
}

static nde_array *build(nde_scope *s, const nde_scipy_form *form, nde_array *shape, members *m)
{
    if (shape->ndim != 1 || shape->size < form->least_ndim || shape->size > form->most_ndim)
        return nde_scope_fail(s, NDE_ERROR_SHAPE, "a 'shape' of shape %s does not suit the format %s",
                              NDE_SHAPE_TEXT(shape), form->format);
    m->ndim = (int32_t)shape->size;
    for (int i = 0; i < MOST_INDEX_MEMBERS && form->indices[i]; i++)
        m->indices[i] = nde_in_dtype(s, m->indices[i], NDE_INT64);
    if (NDE_READ(s, nde_in_dtype(s, shape, NDE_INT64), m->shape, m->ndim) != NDE_OK ||
        nde_check_shape(s, "sparse array", m->shape, m->ndim, m->data->dtype) < 0)
        return NULL;
    return form->build(s, m);
}

nde_array *nde_scipy_load(nde_scope *s, nde_archive *archive, const nde_catalog *catalog, const nde_scipy_form *form,
                          nde_progress *progress, nde_file_fault *fault)
{
    const char *const names[] = {"data", "shape", form->indices[0], form->indices[1]};
    enum { DATA, SHAPE, INDICES, MOST = sizeof names / sizeof names[0] };
    const int count = form->indices[1] ? MOST : MOST - 1;
    const nde_entry *entries[MOST];
    nde_array *loaded[MOST] = {0};
    for (int i = 0; i < count; i++) {
        entries[i] = &catalog->entries[nde_name_index_find(&catalog->by_name, names[i])];
        progress->total += entries[i]->stored.bytes;
    }
    for (int i = 0; i < count; i++)
        if (!(loaded[i] = load_member(s, archive, entries[i], i != DATA, progress, fault)))
            return NULL;
    nde_array *x = build(s, form, loaded[SHAPE],
                         &(members){.data = loaded[DATA], .indices = {loaded[INDICES], loaded[INDICES + 1]}});
    if (nde_wait(s, x) == NDE_OK)
        return x;
    nde_file_fail_as_content(fault, s);
    return NULL;
}
