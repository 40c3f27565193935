#include "idx.h"

#include "command.h"

#include <arpa/inet.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

enum { UNSIGNED_BYTES = 8, FIRST_CAPACITY = 1 << 16 };

typedef struct contents {
    uint8_t *bytes;
    size_t size;
} contents;

/* The buffer grows with what is really there, whatever a header claims. */
static bool read_all(gzFile file, contents *c)
{
    for (size_t capacity = FIRST_CAPACITY;; capacity *= 2) {
        uint8_t *larger = realloc(c->bytes, capacity);
        if (!larger)
            return complain("out of memory");
        c->bytes = larger;
        c->size += gzfread(c->bytes + c->size, 1, capacity - c->size, file);
        if (c->size < capacity)
            break;
    }
    int error = Z_OK;
    const char *message = gzerror(file, &error); /* begins with the path */
    return error == Z_OK || complain("%s", message);
}

/* Two zeros, the elements' type, the rank, a big-endian 32-bit number for each extent, and the elements. */
static bool parse(nde_scope *s, const char *path, const contents *c, nde_array **array)
{
    if (c->size < 4 || c->bytes[0] != 0 || c->bytes[1] != 0 || c->bytes[3] > NDE_MAX_NDIM)
        return complain("%s: not an IDX file", path);
    if (c->bytes[2] != UNSIGNED_BYTES)
        return complain("%s: the elements must be unsigned bytes, not of type %#x", path, (unsigned)c->bytes[2]);
    const int32_t ndim = c->bytes[3];
    const size_t header = 4 + 4 * (size_t)ndim;
    if (c->size < header)
        return complain("%s: the file ends within its header", path);

    int64_t shape[NDE_MAX_NDIM];
    double promised = 1;
    for (int32_t axis = 0; axis < ndim; axis++) {
        uint32_t extent = 0;
        memcpy(&extent, c->bytes + 4 + 4 * (size_t)axis, sizeof extent);
        shape[axis] = ntohl(extent);
        promised *= (double)shape[axis];
    }
    const size_t count = c->size - header;
    if (promised != (double)count)
        return complain("%s: the header promises %.0f elements, but there are %zu", path, promised, count);
    *array = NDE_FROM_HOST(s, c->bytes + header, (int64_t)count, shape, ndim);
    return succeeded(s);
}

nde_array *idx_load(nde_scope *s, const char *path)
{
    gzFile file = gzopen(path, "rb");
    if (!file) {
        complain("%s: cannot open it: %s", path, strerror(errno));
        return NULL;
    }
    contents c = {0};
    nde_array *array = NULL;
    if (read_all(file, &c))
        parse(s, path, &c, &array);
    free(c.bytes);
    gzclose(file);
    return array;
}
