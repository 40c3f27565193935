#include "io/arrays/elements.h"

#include "base/alloc.h"
#include "base/integers.h"
#include "ndarray/exec/array.h"

#include <ndengine/ndengine.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    CHUNK_BYTES = 2 << 20,    /* for one thread; a huge page, so that threads rarely fault on the same one */
    STEP_BYTES = 256 << 10,   /* for one read, so that a checksum or a byte swap finds it in the cache */
    DECODED_BYTES = 16 << 10, /* for one read of a foreign dtype, on the stack */
    CHUNKS_A_THREAD = 32,     /* between two reports of progress */
};

typedef struct reading {
    nde_work work;
    nde_scheduler *scheduler;
    const nde_source *source;
    const nde_stored_array *stored;
    int64_t all_bytes;    /* of the array, which for a foreign dtype are not those in the file */
    int64_t first, bytes; /* the part in hand, counted from the array's start */
    char *out;            /* for that part */
    atomic_bool has_failed;
    nde_file_fault *fault; /* belongs to the thread that sets has_failed */
} reading;

static void swap_bytes(void *elements, int64_t bytes, int64_t element_bytes)
{
    if (element_bytes == 2)
        for (uint16_t *e = elements, *end = e + bytes / 2; e < end; e++)
            *e = __builtin_bswap16(*e);
    else if (element_bytes == 4)
        for (uint32_t *e = elements, *end = e + bytes / 4; e < end; e++)
            *e = __builtin_bswap32(*e);
    else if (element_bytes == 8)
        for (uint64_t *e = elements, *end = e + bytes / 8; e < end; e++)
            *e = __builtin_bswap64(*e);
    else if (element_bytes == 16)
        for (uint64_t *e = elements, *end = e + bytes / 8; e < end; e += 2) {
            const uint64_t low = e[0];
            e[0] = __builtin_bswap64(e[1]);
            e[1] = __builtin_bswap64(low);
        }
}

/* NumPy takes any byte but 0 as true; a C bool may hold only 0 or 1. */
static void normalise_bools(char *elements, int64_t count)
{
    enum { BLOCK = 64 }; /* a loop of fixed length is vectorised at -O2 */
    int64_t i = 0;
    for (; i + BLOCK <= count; i += BLOCK)
        for (int j = 0; j < BLOCK; j++)
            elements[i + j] = elements[i + j] != 0;
    for (; i < count; i++)
        elements[i] = elements[i] != 0;
}

static int64_t as_file_bytes(const nde_stored_array *stored, int64_t array_bytes)
{
    return array_bytes / nde_itemsize(stored->dtype) * nde_stored_item_bytes(stored);
}

/* The file's items for `bytes` at `at` of the part in hand, in this machine's byte order. */
static bool read_items(const reading *r, int64_t at, int64_t bytes, void *out, nde_file_fault *fault)
{
    const nde_stored_array *stored = r->stored;
    const int64_t size = as_file_bytes(stored, bytes);
    if (!r->source->read(r->source->context, stored->offset + as_file_bytes(stored, r->first + at), out, size, fault))
        return false;
    if (stored->dtype == NDE_BOOL)
        normalise_bools(out, size);
    else if (stored->swapped)
        swap_bytes(out, size, nde_stored_item_bytes(stored) / (nde_is_complex(stored->dtype) ? 2 : 1));
    return true;
}

static bool read_and_decode(const reading *r, int64_t at, int64_t bytes, nde_file_fault *fault)
{
    uint64_t items[DECODED_BYTES / sizeof(uint64_t)];
    if (!read_items(r, at, bytes, items, fault))
        return false;
    r->stored->foreign->decode((unsigned char *)items, bytes / nde_itemsize(r->stored->dtype), r->out + at);
    return true;
}

static int64_t step_for(const reading *r)
{
    const nde_stored_array *stored = r->stored;
    if (nde_needs_decoding(stored))
        return DECODED_BYTES / nde_stored_item_bytes(stored) * nde_itemsize(stored->dtype);
    bool is_touched_again = r->source->is_stream || stored->swapped || stored->dtype == NDE_BOOL;
    return is_touched_again ? STEP_BYTES : CHUNK_BYTES;
}

static void read_chunk(void *context, int64_t chunk)
{
    reading *r = context;
    int64_t step = step_for(r);
    int64_t end = nde_lesser((chunk + 1) * CHUNK_BYTES, r->bytes);
    for (int64_t at = chunk * CHUNK_BYTES; at < end && !r->has_failed; at += step) {
        int64_t bytes = nde_lesser(step, end - at);
        nde_file_fault fault;
        bool ok = nde_needs_decoding(r->stored) ? read_and_decode(r, at, bytes, &fault)
                                                : read_items(r, at, bytes, r->out + at, &fault);
        if (!ok && !atomic_exchange(&r->has_failed, true))
            *r->fault = fault;
    }
}

/* Only a hint: it changes no byte, and an old kernel refuses it. */
static void fault_in(char *start, int64_t bytes)
{
#ifdef MADV_POPULATE_WRITE
    int64_t into_page = (int64_t)((uintptr_t)start % (uintptr_t)getpagesize());
    madvise(start - into_page, (size_t)(into_page + bytes), MADV_POPULATE_WRITE);
#else
    (void)start, (void)bytes;
#endif
}

/* A stream has one reader, but a second thread can take the page faults ahead of it. */
static void read_or_run_ahead(void *context, int64_t role)
{
    reading *r = context;
    for (int64_t chunk = role; chunk < nde_pieces(r->bytes, CHUNK_BYTES); chunk++) {
        if (role == 0)
            read_chunk(r, chunk);
        else
            fault_in(r->out + chunk * CHUNK_BYTES, nde_lesser(CHUNK_BYTES, r->bytes - chunk * CHUNK_BYTES));
    }
}

static nde_status read_chunks(nde_work *work, nde_error *error)
{
    (void)error;
    reading *r = (reading *)work;
    if (r->source->is_stream)
        nde_scheduler_parallel(r->scheduler, 2, read_or_run_ahead, r);
    else
        nde_scheduler_parallel(r->scheduler, nde_pieces(r->bytes, CHUNK_BYTES), read_chunk, r);
    return NDE_OK;
}

/* More than one chunk goes to the engine's threads, which share the page faults as well as the copying. */
static bool read_part(reading *r, int64_t first, int64_t most_bytes, char *out)
{
    static const nde_work_type type = {.run = read_chunks};
    r->first = first;
    r->bytes = nde_lesser(most_bytes, r->all_bytes - first);
    r->out = out;
    if (r->bytes <= CHUNK_BYTES) {
        read_chunk(r, 0);
    } else {
        nde_error unused;
        r->work = (nde_work){.type = &type, .name = "load"};
        nde_scheduler_lock(r->scheduler);
        nde_scheduler_run_here(r->scheduler, &r->work, &unused);
        nde_scheduler_unlock(r->scheduler);
    }
    return !r->has_failed;
}

/* Straight into the buffer, which nothing else can see yet. */
static nde_array *read_onto_cpu(nde_scope *s, reading *r, const int64_t *shape, nde_progress *progress)
{
    const nde_stored_array *stored = r->stored;
    nde_array *a = nde_array_new(s, "create", s->device, stored->dtype, shape, stored->ndim);
    nde_buffer *buffer = a ? nde_device_take_buffer(s->device, r->all_bytes, &s->error) : NULL;
    if (!buffer)
        return NULL;
    a->storage->buffer = buffer;
    buffer->is_zeroed = false;

    int64_t n_chunks = CHUNKS_A_THREAD * (r->source->is_stream ? 1 : nde_larger(s->engine->config.threads, 1));
    for (int64_t first = 0; first < r->all_bytes; first += r->bytes)
        if (!read_part(r, first, n_chunks * CHUNK_BYTES, buffer->data + first) ||
            !nde_progress_advance(progress, as_file_bytes(stored, r->bytes), r->fault))
            return NULL;
    nde_variable_settle(&a->storage->var);
    return a;
}

static bool send_part(nde_scope *s, const reading *r, nde_array *flat)
{
    int64_t element_bytes = nde_itemsize(flat->dtype);
    int64_t first = r->first / element_bytes, count = r->bytes / element_bytes;
    nde_array *part = nde_slice(s, flat, 0, first, first + count, 1);
    if (!part)
        return false;
    nde_write(s, part, r->out, count, flat->dtype);
    /* A queued write holds a copy of the buffer: let none pile up. */
    nde_wait(s, part);
    nde_drop(s, part);
    return nde_scope_is_ok(s);
}

/* Through one chunk of host memory. */
static nde_array *read_onto_gpu(nde_scope *s, reading *r, const int64_t *shape, nde_progress *progress)
{
    const nde_stored_array *stored = r->stored;
    nde_array *a = nde_zeros(s, stored->dtype, shape, stored->ndim);
    nde_array *flat = a ? nde_reshape(s, a, NDE_SHAPE(a->size)) : NULL;
    if (!flat)
        return NULL;
    char *staging = nde_malloc((size_t)nde_lesser(r->all_bytes, CHUNK_BYTES));
    bool ok = staging != NULL;
    if (!ok)
        nde_file_fail_memory(r->fault);
    for (int64_t first = 0; ok && first < r->all_bytes; first += r->bytes)
        ok = read_part(r, first, CHUNK_BYTES, staging) && send_part(s, r, flat) &&
             nde_progress_advance(progress, as_file_bytes(stored, r->bytes), r->fault);
    nde_free(staging);
    return ok ? a : NULL;
}

void nde_shape_as_stored(const nde_stored_array *stored, int64_t *shape)
{
    for (int32_t axis = 0; axis < stored->ndim; axis++)
        shape[axis] = stored->shape[stored->fortran_order ? stored->ndim - 1 - axis : axis];
}

nde_array *nde_view_as_meant(nde_scope *s, const nde_stored_array *stored, nde_array *a, nde_file_fault *fault)
{
    if (a && stored->fortran_order) {
        int64_t reversed[NDE_MAX_NDIM];
        for (int32_t axis = 0; axis < stored->ndim; axis++)
            reversed[axis] = stored->ndim - 1 - axis;
        a = nde_permute_dims(s, a, reversed, stored->ndim);
    }
    if (nde_scope_is_ok(s))
        return a;
    nde_file_fail_as_scope(fault, s);
    return NULL;
}

nde_array *nde_read_elements(nde_scope *s, const nde_source *source, const nde_stored_array *stored,
                             nde_progress *progress, nde_file_fault *fault)
{
    int64_t shape[NDE_MAX_NDIM];
    nde_shape_as_stored(stored, shape);
    reading r = {.scheduler = s->engine->scheduler, .source = source, .stored = stored, .fault = fault};
    r.all_bytes = stored->bytes / nde_stored_item_bytes(stored) * nde_itemsize(stored->dtype);
    nde_array *a = (s->device->type == NDE_CPU ? read_onto_cpu : read_onto_gpu)(s, &r, shape, progress);
    return nde_view_as_meant(s, stored, a, fault);
}
