/* The fourier primitive, on cuFFT. Its working space comes from our pool, for the time of one call.
 *
 * Making a plan takes milliseconds, so recent ones are kept, newest first. A call takes its plan out of that list. */
#include "backend/primitives/fourier.h"
#include "base/alloc.h"
#include "base/thread.h"
#include "cuda/driver/cufft.h"
#include "cuda/driver/exit_guard.h"
#include "cuda/runtime/passes.h"

enum { MOST_PLANS = 32 };

typedef struct nde_cufft_plan {
    struct nde_cufft_plan *next;
    unsigned type;
    long long length, count;
    nde_cufft_handle handle;
    size_t work_bytes;
    nde_cu_event last_use;
} plan;

/* With the context, and without the lock, since it waits. */
static void destroy(plan *p)
{
    if (p->last_use) {
        nde_cu.cuEventSynchronize(p->last_use);
        nde_cu.cuEventDestroy_v2(p->last_use);
    }
    nde_cufft.cufftDestroy(p->handle);
    nde_free(p);
}

static void keep_newest(nde_cuda *cuda, int count)
{
    nde_lock(&cuda->mutex);
    plan **place = &cuda->fft_plans;
    for (; *place && count > 0; count--)
        place = &(*place)->next;
    plan *dropped = *place;
    *place = NULL;
    nde_unlock(&cuda->mutex);
    for (plan *next; dropped; dropped = next) {
        next = dropped->next;
        destroy(dropped);
    }
}

static void drop_all(nde_cuda *cuda)
{
    keep_newest(cuda, 0);
}

static plan *make(plan wanted, nde_error *error)
{
    static pthread_once_t started = PTHREAD_ONCE_INIT;
    plan *p = nde_malloc(sizeof *p);
    if (!p)
        nde_error_set(error, NDE_ERROR_MEMORY, "out of memory for a plan");
    if (!p || !NDE_CUFFT(error, cufftCreate, &wanted.handle)) {
        nde_free(p);
        return NULL;
    }
    *p = wanted;
    const bool is_made = NDE_CUFFT(error, cufftSetAutoAllocation, p->handle, false) &&
                         NDE_CUFFT(error, cufftMakePlanMany64, p->handle, 1, &wanted.length, NULL, 1, 0, NULL, 1, 0,
                                   p->type, p->count, &p->work_bytes) &&
                         nde_create_event(&p->last_use, error);
    pthread_once(&started, nde_guard_exit);
    if (is_made)
        return p;
    destroy(p);
    return NULL;
}

static plan *take(nde_cuda *cuda, const nde_call *call, nde_error *error)
{
    static const unsigned types[][2] = {[NDE_COMPLEX_TO_COMPLEX] = {NDE_CUFFT_C2C, NDE_CUFFT_Z2Z},
                                        [NDE_REAL_TO_HALF] = {NDE_CUFFT_R2C, NDE_CUFFT_D2Z},
                                        [NDE_HALF_TO_REAL] = {NDE_CUFFT_C2R, NDE_CUFFT_Z2D}};
    const plan wanted = {.type = types[NDE_PARAMETERS(call, nde_fourier)->kind][call->out.dtype == NDE_FLOAT64],
                         .length = call->shape[1],
                         .count = call->shape[0]};
    nde_lock(&cuda->mutex);
    plan **place = &cuda->fft_plans;
    while (*place &&
           ((*place)->type != wanted.type || (*place)->length != wanted.length || (*place)->count != wanted.count))
        place = &(*place)->next;
    plan *found = *place;
    if (found)
        *place = found->next;
    nde_unlock(&cuda->mutex);
    found = found ? found : make(wanted, error);
    if (found || error->status != NDE_ERROR_MEMORY)
        return found;
    /* A plan's tables do not come from the pool, which may be holding what they need. */
    cuda->backend.make_room(cuda->backend.keeper);
    return make(wanted, error);
}

static void give(nde_cuda *cuda, plan *p)
{
    nde_lock(&cuda->mutex);
    p->next = cuda->fft_plans;
    cuda->fft_plans = p;
    cuda->drop_fft_plans = drop_all;
    nde_unlock(&cuda->mutex);
    keep_newest(cuda, MOST_PLANS);
}

static void *as_address(nde_cu_pointer memory)
{
    return (void *)(uintptr_t)memory; /* NOLINT(performance-no-int-to-ptr) */
}

/* cuFFT overwrites half a spectrum, and wants even reals to be aligned as complex numbers. */
static nde_cu_pointer operand_of(nde_passes *passes, const nde_call *call)
{
    const nde_fourier *how = NDE_PARAMETERS(call, nde_fourier);
    const int64_t size = nde_itemsize(call->out.dtype), count = call->shape[0] * how->given * nde_parts_read(how->kind);
    const nde_cu_pointer operand = nde_view_address(&call->operands[0]);
    if (how->kind != NDE_HALF_TO_REAL && operand % (nde_cu_pointer)(2 * size) == 0)
        return operand;
    const nde_cu_pointer copy = nde_passes_reserve(passes, count, size);
    nde_cu_context context = passes->cuda->gpu->context;
    passes->ok = passes->ok && NDE_CU(passes->error, cuMemcpyPeerAsync, copy, context, operand, context,
                                      (size_t)(count * size), passes->handle);
    return copy;
}

/* One plan must not run on two streams at once. */
static nde_status execute(nde_cuda *cuda, const nde_call *call, const plan *p, nde_error *error)
{
    const nde_fourier *how = NDE_PARAMETERS(call, nde_fourier);
    const bool is_backward = how->kind == NDE_COMPLEX_TO_COMPLEX ? how->is_backward : how->kind == NDE_HALF_TO_REAL;
    nde_passes passes;
    if (!nde_passes_begin(&passes, cuda, call, error))
        return error->status;
    const nde_cu_pointer operand = operand_of(&passes, call);
    const nde_cu_pointer space = p->work_bytes ? nde_passes_reserve(&passes, (int64_t)p->work_bytes, 1) : 0;
    passes.ok = passes.ok && NDE_CU(error, cuStreamWaitEvent, passes.handle, p->last_use, 0) &&
                NDE_CUFFT(error, cufftSetStream, p->handle, passes.handle) &&
                (!space || NDE_CUFFT(error, cufftSetWorkArea, p->handle, as_address(space))) &&
                NDE_CUFFT(error, cufftXtExec, p->handle, as_address(operand), nde_view_data(&call->out),
                          is_backward ? NDE_CUFFT_INVERSE : NDE_CUFFT_FORWARD);
    if (passes.ok && nde_cu.cuEventRecord(p->last_use, passes.handle) != 0)
        passes.ok = NDE_CU(error, cuStreamSynchronize, passes.handle);
    return nde_passes_end(&passes);
}

nde_status nde_cuda_fourier(nde_backend *backend, const nde_call *call, nde_work *work, nde_error *error)
{
    (void)work;
    nde_cuda *cuda = (nde_cuda *)backend;
    if (nde_load_cufft(cuda->gpu->newest_cuda, error) != NDE_OK || !nde_gpu_enter(cuda->gpu, error))
        return error->status;
    plan *p = take(cuda, call, error);
    const nde_status status = p ? execute(cuda, call, p, error) : error->status;
    if (p)
        give(cuda, p);
    nde_gpu_leave();
    return status;
}
