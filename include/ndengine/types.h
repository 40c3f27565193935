/* Handles, statuses, dtypes, devices and the list macros. */
#ifndef NDENGINE_TYPES_H
#define NDENGINE_TYPES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct nde_engine nde_engine;
typedef struct nde_scope nde_scope;
typedef struct nde_array nde_array;
typedef struct nde_task nde_task;
typedef struct nde_sequences nde_sequences;
typedef struct nde_graph nde_graph;

typedef int32_t nde_status;
enum {
    NDE_OK = 0,
    NDE_ERROR_ARGUMENT = 1,
    NDE_ERROR_SHAPE = 2,
    NDE_ERROR_DTYPE = 3,
    NDE_ERROR_INDEX = 4,
    NDE_ERROR_READ_ONLY = 5,
    NDE_ERROR_MEMORY = 6,
    NDE_ERROR_DEVICE = 7,
    NDE_ERROR_IO = 8,
    NDE_ERROR_FORMAT = 9,
    NDE_ERROR_NOT_FOUND = 10,
    NDE_ERROR_AMBIGUOUS = 11,
    NDE_ERROR_UNSUPPORTED = 12,
    NDE_ERROR_TASK = 13,
    NDE_ERROR_INTERRUPTED = 14,
    NDE_ERROR_LINALG = 15 /* a matrix is singular, or otherwise has no such decomposition */
};

/* Up to 12, the numbers are MXNet's. In host buffers the two 16-bit floats are bit patterns. */
typedef int32_t nde_dtype;
enum {
    NDE_FLOAT32 = 0,
    NDE_FLOAT64 = 1,
    NDE_FLOAT16 = 2,
    NDE_UINT8 = 3,
    NDE_INT32 = 4,
    NDE_INT8 = 5,
    NDE_INT64 = 6,
    NDE_BOOL = 7,
    NDE_INT16 = 8,
    NDE_UINT16 = 9,
    NDE_UINT32 = 10,
    NDE_UINT64 = 11,
    NDE_BFLOAT16 = 12,
    NDE_COMPLEX64 = 13,
    NDE_COMPLEX128 = 14
};

/* Where a call says that it takes this, it chooses the dtype itself. */
enum { NDE_DEFAULT_DTYPE = -1 };

/* The numbers are MXNet's and DLPack's. */
typedef int32_t nde_device_type;
enum { NDE_CPU = 1, NDE_CUDA = 2 };

enum { NDE_MAX_NDIM = 32 };

/* A list is passed as a pointer and a count. NDE_SHAPE(2, 3) writes both. */
#ifdef __cplusplus
extern "C++" {
template <int32_t N> struct nde_list {
    enum : int32_t { count = N };
    int64_t items[N];
    const int64_t *begin() const
    {
        return items;
    }
};
template <typename... T> nde_list<sizeof...(T)> nde_make_list(T... items)
{
    return {{static_cast<int64_t>(items)...}};
}
}
#define NDE_SHAPE(...) nde_make_list(__VA_ARGS__).begin(), decltype(nde_make_list(__VA_ARGS__))::count
#else
#define NDE_SHAPE(...)                                                                                                 \
    (const int64_t[]){__VA_ARGS__}, (int32_t)(sizeof((const int64_t[]){__VA_ARGS__}) / sizeof(int64_t))
#endif
#define NDE_AXES(...) NDE_SHAPE(__VA_ARGS__)
#define NDE_SCALAR NULL, 0    /* the shape of rank 0 */
#define NDE_ALL_AXES NULL, -1 /* a count of 0 reduces nothing */
#define NDE_NONE INT64_MIN    /* an omitted slice bound, or axis */
#define NDE_OPEN (-2)         /* an extent that each graph run decides; in a reshape, the input's own */

#ifdef __cplusplus
extern "C" {
#endif

/* "float32", and so on; NULL for a number that is no dtype. */
const char *nde_dtype_name(nde_dtype dtype);

/* Bytes in one element; -1 for a number that is no dtype. */
int32_t nde_dtype_size(nde_dtype dtype);

#ifdef __cplusplus
}
#endif

#endif
