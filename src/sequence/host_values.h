/* What the calls of values.h share. Every check leaves its error in the scope, under the call's name. */
#ifndef NDE_SEQUENCE_HOST_VALUES_H
#define NDE_SEQUENCE_HOST_VALUES_H

#include "ndarray/exec/array.h"

#include <ndengine/values.h>
#include <string.h>

enum { NDE_NO_SEQUENCE = -1 };

typedef struct nde_host_call {
    nde_scope *scope;
    const char *name;
    int64_t mark;     /* the scope's handles before the call */
    int64_t sequence; /* that an error is about, or NDE_NO_SEQUENCE */
    nde_device *own_device;

    /* For a call that makes a value. */
    nde_value_spec spec;
    int64_t sample_size;
} nde_host_call;

/* Each that succeeds is matched by one nde_host_end. The second makes the spec's device the scope's until then. */
bool nde_host_begin(nde_host_call *call, nde_scope *s, const char *name);
bool nde_host_begin_making(nde_host_call *call, nde_scope *s, const char *name, const nde_value_spec *spec);

/* Lets go of the call's other handles. `result` may be NULL, and becomes read-only if the spec says so. */
nde_array *nde_host_end(nde_host_call *call, nde_array *result);
nde_sequences *nde_host_end_sequences(nde_host_call *call, nde_array *steps, const int64_t *lengths, const bool *starts,
                                      int64_t count);

/* Returns false. */
bool nde_host_refuse(const nde_host_call *call, nde_status status, const char *format, ...) NDE_PRINTF(3, 4);

/* For nde_free. NULL with an error, also if there was one before. */
void *nde_host_allocate(const nde_host_call *call, int64_t count, size_t item_size);

bool nde_copy_value_spec(const nde_host_call *call, nde_value_spec *out, const nde_value_spec *given);
bool nde_check_host_list(const nde_host_call *call, const void *items, int64_t count);
bool nde_check_host_elements(const nde_host_call *call, const char *what, const nde_host_data *data);
bool nde_check_host_indices(const nde_host_call *call, const char *what, const nde_host_data *data);

/* Writes [samples, the spec's shape...], and returns its rank. */
int32_t nde_batch_shape(const nde_host_call *call, int64_t samples, int64_t *shape);

/* Dense elements, or one-hot indices. */
nde_sequences *nde_sequences_from_host(nde_scope *s, const char *name, const nde_value_spec *spec, bool one_hot,
                                       const nde_host_data *sequences, const bool *starts, int64_t count);

/* The caller's memory need not be aligned. */
static inline int64_t nde_host_index(const nde_host_data *indices, int64_t position)
{
    int32_t narrow;
    int64_t wide;
    if (indices->dtype == NDE_INT32) {
        memcpy(&narrow, (const char *)indices->data + position * (int64_t)sizeof narrow, sizeof narrow);
        return narrow;
    }
    memcpy(&wide, (const char *)indices->data + position * (int64_t)sizeof wide, sizeof wide);
    return wide;
}

/* Returns the end of the copy. */
static inline char *nde_append_host_data(char *to, const nde_host_data *from)
{
    size_t bytes = (size_t)from->count * (size_t)nde_dtype_size(from->dtype);
    if (bytes > 0)
        memcpy(to, from->data, bytes);
    return to + bytes;
}

#endif
