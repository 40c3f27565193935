/* Sharing memory with another owner, without a copy and at the same cost for any size.
 *
 * While memory is shared, it keeps its address, and a call that reads or writes
 * it has finished doing so when it returns. The other owner may touch it between
 * calls. A write to it that fails is that call's error, and leaves no mark.
 * GPU memory is first handed over on a stream.
 *
 * A `stream` is the other side's, numbered as in DLPack's Python protocol: 1 is
 * CUDA's legacy default stream, 2 the per-thread one, a larger number a stream's
 * handle, and -1 asks for no ordering. Host memory takes only -1.
 *
 * Wrapping and importing take ownership even when they fail. The release
 * function or deleter, if not NULL, runs exactly once: on any thread, outside
 * every lock, and maybe after a wait has returned.
 *
 * Only a caller who looks inside a tensor needs <dlpack/dlpack.h>.
 */
#ifndef NDENGINE_SHARING_H
#define NDENGINE_SHARING_H

#include <ndengine/types.h>

#ifdef __cplusplus
extern "C" {
#endif

struct DLManagedTensorVersioned;
struct DLManagedTensor;

enum {
    /* Whoever receives the memory must not write to it. */
    NDE_READ_ONLY = 1,
    /* Calls need not finish: the other owner calls nde_wait before it touches the memory. */
    NDE_ASYNC = 2,
    /* For exports: a row-major copy, which the consumer alone owns. A versioned tensor is flagged as copied. */
    NDE_EXPORT_COPY = 4,
    /* For wrapping: the memory lasts until `release` is called, which only gives up a hold on it, as a
     * deleter does. If it lies in one of this engine's exports, it then comes back as in nde_from_dlpack. */
    NDE_HELD = 8
};

/* An array on the caller's row-major host memory of `count` elements, which need not be aligned.
 * release(context) is called once no array and no queued work uses it.
 */
nde_array *nde_wrap(nde_scope *s, void *data, int64_t count, nde_dtype dtype, const int64_t *shape, int32_t ndim,
                    uint32_t flags, void (*release)(void *context), void *context);

/* The same for any layout. `data` is the element whose indices are all 0. Strides are in
 * elements and may be negative or zero; NULL means row-major. Memory between the elements is
 * never written. If two indices may name one element, the array is read-only.
 */
nde_array *nde_wrap_strided(nde_scope *s, void *data, nde_dtype dtype, const int64_t *shape, const int64_t *strides,
                            int32_t ndim, uint32_t flags, void (*release)(void *context), void *context);

/* An array on a tensor's memory, in any layout that nde_wrap_strided takes. It is read-only if
 * the tensor or `flags` say so. Work on a CUDA tensor comes after all that `stream` has been given.
 *
 * Memory that this engine has exported comes back, through any number of other libraries, as a view
 * of the array that it belongs to. The deleter is then called at once.
 *
 * Fails with NDE_ERROR_DTYPE for a type or lane count that no dtype matches, NDE_ERROR_DEVICE for
 * a device other than the CPU or CUDA, and NDE_ERROR_UNSUPPORTED for a major version other than 1.
 * CUDA's pinned host memory counts as the CPU's.
 */
nde_array *nde_from_dlpack(nde_scope *s, struct DLManagedTensorVersioned *tensor, int64_t stream, uint32_t flags);

/* A tensor on a's memory, always with strides. The caller owns it and calls its deleter, from any
 * thread; until then it keeps the memory and the engine alive. A weak scalar gives a read-only copy.
 *
 * On the CPU this waits for a's queued work. On a GPU it makes `stream` wait instead. If `a` has
 * failed, so does this call, with that failure. While the scope is recording, a tracked array is refused.
 */
struct DLManagedTensorVersioned *nde_to_dlpack(nde_scope *s, nde_array *a, int64_t stream, uint32_t flags);

/* The same for the tensor of before DLPack 1.0. It cannot be marked read-only, so such an export
 * fails with NDE_ERROR_READ_ONLY.
 */
nde_array *nde_from_dlpack_unversioned(nde_scope *s, struct DLManagedTensor *tensor, int64_t stream, uint32_t flags);
struct DLManagedTensor *nde_to_dlpack_unversioned(nde_scope *s, nde_array *a, int64_t stream, uint32_t flags);

/* The stream to name to a producer on that device, and then to nde_from_dlpack. It is never 0.
 * -1 for the CPU, and on an error.
 */
int64_t nde_dlpack_stream(nde_scope *s, nde_device_type device, int32_t device_id);

/* Call the deleter of any producer's tensor. They accept NULL. */
void nde_dlpack_delete(struct DLManagedTensorVersioned *tensor);
void nde_dlpack_delete_unversioned(struct DLManagedTensor *tensor);

/* The address of the element whose indices are all 0; NULL for NULL, and maybe for an empty tensor.
 * An export that is not a copy has the strides of its array, which nde_strides gives.
 */
void *nde_dlpack_data(const struct DLManagedTensorVersioned *tensor);

/* ---- Short cuts for bindings, whose users loop over elements. Neither waits, or has an error to report. ---- */

/* Copies one element of a dense CPU array; a negative position counts from the end. False if that takes the ordinary
 * calls: when the position is wrong, or the array is pending, has failed, or has a part in recording.
 */
bool nde_try_read_element(const nde_array *a, const int64_t *position, int32_t ndim, void *out);

/* The row-major elements of a small CPU array, if the caller's reference is all that still reaches them; else NULL.
 * Until `a` is next passed to a call, the caller may write them, and so has a new array for nothing. Bools are 0 or 1.
 */
void *nde_exclusive_data(nde_array *a);

#ifdef __cplusplus
}
#endif

#endif
