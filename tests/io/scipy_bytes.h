/* The archives of scipy.sparse.save_npz, put together by hand. */
#ifndef TESTS_SCIPY_BYTES_H
#define TESTS_SCIPY_BYTES_H

#include "io/archive_bytes.h"

enum { MOST_SCIPY_MEMBERS = 5 };

/* Of int32. The shape is the inside of a Python tuple. */
typedef struct scipy_member {
    const char *name, *shape;
    int_list items;
} scipy_member;

static inline bytes npy_header_of(const char *descr, const char *shape)
{
    bytes b = {0};
    char header[128];
    const int length =
        snprintf(header, sizeof header, "{'descr':'%s','fortran_order':False,'shape':(%s)}\n", descr, shape);
    put(&b, BYTES("\x93NUMPY\x01\x00")), PUT16(&b, length), put(&b, header, (size_t)length);
    return b;
}

static inline bytes scipy_file(const char *format, const scipy_member *parts)
{
    bytes contents[MOST_SCIPY_MEMBERS + 1] = {npy_header_of("|S3", "")};
    put(&contents[0], format, strlen(format));
    member members[MOST_SCIPY_MEMBERS + 1] = {{"format.npy", contents[0].at, contents[0].size, .method = STORED}};
    int count = 1;
    for (; count <= MOST_SCIPY_MEMBERS && parts->name; count++, parts++) {
        contents[count] = npy_header_of("<i4", parts->shape);
        put_numbers(&contents[count], sizeof(int32_t), ITEMS(parts->items));
        members[count] = (member){parts->name, contents[count].at, contents[count].size, .method = STORED};
    }
    return archive_of(members, count);
}

#endif
