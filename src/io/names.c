#include "io/names.h"

#include "base/alloc.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct nde_indexed_name {
    const char *name;
    int64_t position;
} nde_indexed_name;

size_t nde_decode_utf8(const char *bytes, size_t size, uint32_t *code)
{
    static const uint32_t least_of_width[] = {0, 0, 0x80, 0x800, 0x10000};
    unsigned char lead = (unsigned char)bytes[0];
    size_t width = lead < 0x80 ? 1 : lead < 0xc0 ? 0 : lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : lead < 0xf8 ? 4 : 0;
    if (width == 0 || width > size)
        return 0;
    *code = width == 1 ? lead : lead & (0x7fU >> width);
    for (size_t i = 1; i < width; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        *code = *code << 6 | (uint32_t)(bytes[i] & 0x3f);
    }
    bool is_surrogate = *code >= 0xd800 && *code <= 0xdfff;
    return *code < least_of_width[width] || *code > 0x10ffff || is_surrogate ? 0 : width;
}

bool nde_is_utf8(const char *bytes, size_t size)
{
    for (size_t done = 0, width; done < size; done += width) {
        uint32_t code;
        width = nde_decode_utf8(bytes + done, size - done, &code);
        if (width == 0)
            return false;
    }
    return true;
}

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

bool nde_name_index_build(nde_name_index *index, const char *const *first, size_t stride, int64_t count,
                          nde_status status, const char *what, nde_file_fault *fault)
{
    nde_indexed_name *sorted = nde_malloc((size_t)count * sizeof *sorted);
    *index = (nde_name_index){sorted, count};
    if (!sorted)
        return nde_file_fail_memory(fault);
    for (int64_t i = 0; i < count; i++)
        sorted[i] = (nde_indexed_name){*(const char *const *)((const char *)first + (size_t)i * stride), i};
    qsort(sorted, (size_t)count, sizeof *sorted, compare_names);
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
