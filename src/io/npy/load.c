/* The calls for .npy alone, apart from the other formats so that they need none of their libraries. */
#include "io/arrays/elements.h"
#include "io/npy/header.h"
#include "ndarray/context/scope.h"

#include <ndengine/ndengine.h>

static nde_array *read_array(nde_scope *s, nde_input_file *file, nde_file_fault *fault)
{
    nde_source source = nde_source_of_file(file);
    nde_stored_array stored = {.shape = (int64_t[NDE_MAX_NDIM]){0}};
    if (!nde_npy_read_header(&source, &stored, fault))
        return NULL;
    if (stored.foreign) {
        nde_file_fail_foreign(fault, &stored);
        return NULL;
    }
    nde_array *a = nde_read_elements(s, &source, &stored, &(nde_progress){0}, fault);
    if (!a || nde_is_contiguous(a))
        return a;

    /* Until the copy has run, it keeps the other layout alive. */
    nde_array *row_major = nde_copy(s, a);
    if (nde_start(s, row_major) == NDE_OK)
        return row_major;
    nde_file_fail_as_scope(fault, s);
    return NULL;
}

nde_array *nde_load_npy(nde_scope *s, const char *path)
{
    if (!nde_scope_enter(s, "load_npy"))
        return NULL;
    if (!path)
        return nde_scope_fail(s, NDE_ERROR_ARGUMENT, "load_npy: the path is NULL");

    nde_input_file file;
    nde_file_fault fault;
    if (!nde_input_file_open(&file, path, &fault))
        return nde_file_report(s, "load_npy", path, &fault);
    int64_t mark = s->n_handles;
    nde_array *result = nde_scope_keep_only(s, mark, read_array(s, &file, &fault));
    nde_input_file_close(&file);
    return result ? result : nde_file_report(s, "load_npy", path, &fault);
}

int64_t nde_npy_size(nde_scope *s, const void *start, size_t size)
{
    if (!nde_scope_is_ok(s))
        return -1;
    nde_file_fault fault;
    int64_t whole = -1;
    if ((!start && size > 0) || size > INT64_MAX)
        nde_file_fail(&fault, NDE_ERROR_ARGUMENT, "it is %s, with a size of %zu", start ? "given" : "NULL", size);
    else
        whole = nde_npy_measure(start, (int64_t)size, &fault);
    if (whole < 0)
        nde_file_report(s, "npy_size", NULL, &fault);
    return whole;
}
