#include "io/stream/names.h"

#include "base/alloc.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

char *nde_name_from_bytes(const char *bytes, size_t size)
{
    size_t n_nuls = 0;
    for (size_t i = 0; i < size; i++)
        n_nuls += !bytes[i];
    char *name = nde_malloc(size + n_nuls + 1), *next = name;
    if (!name)
        return NULL;
    for (size_t i = 0; i < size; i++) {
        if (bytes[i])
            *next++ = bytes[i];
        else
            next = stpcpy(next, "\xc0\x80");
    }
    *next = '\0';
    return name;
}

char *nde_name_to_bytes(const char *name, size_t *size)
{
    char *bytes = nde_malloc(strlen(name));
    for (*size = 0; bytes && *name; ++*size) {
        bool is_nul = name[0] == '\xc0' && name[1] == '\x80';
        bytes[*size] = is_nul ? '\0' : *name;
        name += is_nul ? 2 : 1;
    }
    return bytes;
}

nde_numbered_name nde_name_by_number(int64_t number)
{
    nde_numbered_name name;
    snprintf(name.text, sizeof name.text, "%" PRId64, number);
    return name;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(((const nde_indexed_name *)a)->name, ((const nde_indexed_name *)b)->name);
}

static int compare_names_and_positions(const void *a, const void *b)
{
    const int64_t first = ((const nde_indexed_name *)a)->position, second = ((const nde_indexed_name *)b)->position;
    const int order = compare_names(a, b);
    return order ? order : (first > second) - (first < second);
}

bool nde_name_index_sort(nde_name_index *index, const char *const *first, size_t stride, int64_t count,
                         nde_file_fault *fault)
{
    nde_indexed_name *sorted = nde_malloc((size_t)count * sizeof *sorted);
    *index = (nde_name_index){sorted, count};
    if (!sorted)
        return nde_file_fail_memory(fault);
    for (int64_t i = 0; i < count; i++)
        sorted[i] = (nde_indexed_name){*(const char *const *)((const char *)first + (size_t)i * stride), i};
    qsort(sorted, (size_t)count, sizeof *sorted, compare_names_and_positions);
    return true;
}

bool nde_name_index_build(nde_name_index *index, const char *const *first, size_t stride, int64_t count,
                          nde_status status, const char *what, nde_file_fault *fault)
{
    if (!nde_name_index_sort(index, first, stride, count, fault))
        return false;
    const nde_indexed_name *sorted = index->sorted;
    for (int64_t i = 1; i < count; i++)
        if (compare_names(&sorted[i - 1], &sorted[i]) == 0)
            return nde_file_fail(fault, status, "the %s '%s' is repeated", what,
                                 nde_excerpt_of_name(sorted[i].name).text);
    return true;
}

int64_t nde_name_index_find(const nde_name_index *index, const char *name)
{
    const nde_indexed_name wanted = {name, -1};
    const nde_indexed_name *found = bsearch(&wanted, index->sorted, (size_t)index->count, sizeof wanted, compare_names);
    return found ? found->position : -1;
}

void nde_name_index_free(nde_name_index *index)
{
    nde_free(index->sorted);
    index->sorted = NULL;
}
