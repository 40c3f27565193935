#include "io/npy/write.h"

#include "io/npy/header.h"

#include <inttypes.h>
#include <ndengine/array.h>
#include <stdio.h>
#include <string.h>

enum { LENGTH_AT = 8, DICT_AT = 10, ALIGNMENT = 64 };

void nde_npy_make_header(nde_npy_header *header, const nde_array *a)
{
    char *bytes = header->bytes;
    size_t room = sizeof header->bytes, used = DICT_AT;
    nde_dtype dtype = nde_dtype_of(a);
    memcpy(bytes, NDE_NPY_MAGIC "\x01", LENGTH_AT); /* the literal's NUL is the minor version */
    used += (size_t)snprintf(bytes + used, room - used, "{'descr': '%c%s', 'fortran_order': False, 'shape': (",
                             nde_dtype_size(dtype) == 1 ? '|' : '<', nde_npy_type_code(dtype));
    for (int32_t axis = 0; axis < nde_ndim(a); axis++)
        used += (size_t)snprintf(bytes + used, room - used, "%s%" PRId64, axis ? ", " : "", nde_shape(a)[axis]);
    used += (size_t)snprintf(bytes + used, room - used, "%s), }", nde_ndim(a) == 1 ? "," : "");
    while ((used + 1) % ALIGNMENT != 0)
        bytes[used++] = ' ';
    bytes[used++] = '\n';
    memcpy(bytes + LENGTH_AT, &(uint16_t){(uint16_t)(used - DICT_AT)}, sizeof(uint16_t));
    header->size = (int64_t)used;
}

bool nde_npy_write(nde_saving *saving)
{
    nde_npy_header header;
    nde_npy_make_header(&header, saving->arrays[0]);
    return nde_saving_put(saving, header.bytes, header.size) && nde_saving_put_elements(saving, saving->arrays[0]);
}
