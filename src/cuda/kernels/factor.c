/* The factor primitive: one call of cuSOLVER for each matrix. */
#include "backend/primitives/factor.h"
#include "base/alloc.h"
#include "cuda/driver/cusolver.h"
#include "cuda/driver/exit_guard.h"
#include "cuda/runtime/passes.h"

typedef struct solving {
    const nde_factoring *given;
    nde_solver_handle handle;
    nde_solver_params params;
    nde_dtype dtype;
    nde_error *error;
    void *device_space, *host_space;
    size_t device_bytes, host_bytes;

    /* For the matrix in hand. */
    void *a;
    int *info;
    void *operands[2], *results[NDE_MAX_RESULTS - 1]; /* the further ones */
} solving;

static unsigned type_of(nde_dtype dtype)
{
    return dtype == NDE_FLOAT32     ? NDE_CUDA_R_32F
           : dtype == NDE_FLOAT64   ? NDE_CUDA_R_64F
           : dtype == NDE_COMPLEX64 ? NDE_CUDA_C_32F
                                    : NDE_CUDA_C_64F;
}

/* With `asks`, these only find the sizes of the working space. */
#define CALL(routine, ...)                                                                                             \
    (asks ? NDE_CUSOLVER(s->error, routine##_bufferSize, s->handle, s->params, __VA_ARGS__, type, &s->device_bytes,    \
                         &s->host_bytes)                                                                               \
          : NDE_CUSOLVER(s->error, routine, s->handle, s->params, __VA_ARGS__, SPACE))
#define SPACE type, s->device_space, s->device_bytes, s->host_space, s->host_bytes, s->info

/* It has no 64-bit form, and counts its space in elements. */
static bool form_q(solving *s, bool asks)
{
    const int m = (int)s->given->m, n = (int)s->given->n, k = (int)s->given->k;
    const size_t size = (size_t)nde_itemsize(s->dtype);
    int length = (int)(s->device_bytes / size);
#define ORGQR(routine)                                                                                                 \
    (asks ? NDE_CUSOLVER(s->error, routine##_bufferSize, s->handle, m, n, k, s->a, m, s->operands[0], &length)         \
          : NDE_CUSOLVER(s->error, routine, s->handle, m, n, k, s->a, m, s->operands[0], s->device_space, length,      \
                         s->info))
    const bool ok = s->dtype == NDE_FLOAT32     ? ORGQR(cusolverDnSorgqr)
                    : s->dtype == NDE_FLOAT64   ? ORGQR(cusolverDnDorgqr)
                    : s->dtype == NDE_COMPLEX64 ? ORGQR(cusolverDnCungqr)
                                                : ORGQR(cusolverDnZungqr);
    s->device_bytes = (size_t)length * size;
    return ok;
}

static bool call_routine(solving *s, bool asks)
{
    const nde_factoring *given = s->given;
    const int64_t m = given->m, n = given->n;
    const unsigned type = type_of(s->dtype), real = type_of(nde_part_dtype(s->dtype));
    const unsigned triangle = given->upper ? NDE_CUBLAS_FILL_MODE_UPPER : NDE_CUBLAS_FILL_MODE_LOWER;
    const unsigned mode = given->has_vectors ? NDE_CUSOLVER_EIG_MODE_VECTOR : NDE_CUSOLVER_EIG_MODE_NOVECTOR;
    const signed char job = (signed char)(!given->has_vectors ? 'N' : given->full ? 'A' : 'S');
    void *const *results = s->results;
    switch (given->routine) {
    case NDE_GETRF:
        return asks ? NDE_CUSOLVER(s->error, cusolverDnXgetrf_bufferSize, s->handle, s->params, n, n, type, s->a, n,
                                   type, &s->device_bytes, &s->host_bytes)
                    : NDE_CUSOLVER(s->error, cusolverDnXgetrf, s->handle, s->params, n, n, type, s->a, n, results[1],
                                   SPACE);
    case NDE_GETRS:
        return asks || NDE_CUSOLVER(s->error, cusolverDnXgetrs, s->handle, s->params, NDE_CUBLAS_OP_N, m, n, type,
                                    s->operands[0], m, s->operands[1], type, s->a, m, s->info);
    case NDE_POTRF:
        return CALL(cusolverDnXpotrf, triangle, n, type, s->a, n);
    case NDE_GEQRF:
        return CALL(cusolverDnXgeqrf, m, n, type, s->a, m, type, results[1]);
    case NDE_ORGQR:
        return form_q(s, asks);
    case NDE_SYEVD:
        return CALL(cusolverDnXsyevd, mode, triangle, n, type, s->a, n, real, results[1]);
    case NDE_GESVD:
        return CALL(cusolverDnXgesvd, job, job, m, n, type, s->a, m, real, results[0], type, results[1], m, type,
                    results[2], n);
    default:
        return CALL(cusolverDnXgeev, NDE_CUSOLVER_EIG_MODE_NOVECTOR, mode, n, type, s->a, n,
                    type_of(nde_complex_for(s->dtype)), results[0], type, NULL, 1, type, results[1],
                    given->has_vectors ? n : 1);
    }
}

static void point_at_matrix(solving *s, const nde_call *call, char *copies, int64_t index)
{
    const nde_factoring *given = s->given;
    const int64_t m = given->m, n = given->n, size = nde_itemsize(s->dtype);
    const int64_t real = nde_itemsize(nde_part_dtype(s->dtype)), pivot = sizeof(int64_t);
    const int64_t operand_bytes[2] = {given->routine == NDE_GETRS ? m * m * size : given->k * size, m * pivot};
    const int64_t result_bytes[][NDE_MAX_RESULTS - 1] = {
        [NDE_GETRF] = {0, n * pivot},
        [NDE_GEQRF] = {0, given->k * size},
        [NDE_SYEVD] = {0, n * real},
        [NDE_GESVD] = {n * real, m * (given->full ? m : n) * size, n * n * size},
        [NDE_GEEV] = {2 * n * real, n * n * size}};
    s->a = copies + index * m * n * size;
    s->info = (int *)nde_view_data(&call->out) + index;
    for (int32_t i = 1; i < call->n_operands && i <= 2; i++)
        s->operands[i - 1] = nde_view_data(&call->operands[i]) + index * operand_bytes[i - 1];
    for (int32_t i = 0; i < call->n_further; i++)
        s->results[i] = call->further[i]->data + index * result_bytes[given->routine][i];
}

static void end_handle(void *handle)
{
    nde_cusolver.cusolverDnDestroy(handle);
}

/* A handle has working space of its own, so each stream has one. */
static bool ensure_handle(nde_stream *stream, nde_error *error)
{
    static pthread_once_t started = PTHREAD_ONCE_INIT;
    nde_solver_handle handle;
    if (stream->solver)
        return true;
    if (!NDE_CUSOLVER(error, cusolverDnCreate, &handle))
        return false;
    pthread_once(&started, nde_guard_exit);
    stream->end_solver = end_handle;
    if (NDE_CUSOLVER(error, cusolverDnSetStream, handle, stream->handle))
        stream->solver = handle;
    else
        end_handle(handle);
    return stream->solver;
}

static char *reserve(nde_passes *passes, int64_t bytes)
{
    const uintptr_t address = nde_passes_reserve(passes, nde_larger(bytes, 1), 1);
    return (char *)address; /* NOLINT(performance-no-int-to-ptr) */
}

static void solve_batch(solving *s, const nde_call *call, nde_passes *passes)
{
    const nde_factoring *given = s->given;
    const int64_t bytes = given->count * given->m * given->n * nde_itemsize(s->dtype);
    char *copies = given->routine >= NDE_GESVD ? reserve(passes, bytes) : call->further[0]->data;
    nde_cu_context context = passes->cuda->gpu->context;
    point_at_matrix(s, call, copies, 0);
    passes->ok = passes->ok &&
                 NDE_CU(s->error, cuMemcpyPeerAsync, (uintptr_t)copies, context, nde_view_address(&call->operands[0]),
                        context, (size_t)bytes, passes->handle) &&
                 call_routine(s, true);
    s->device_space = reserve(passes, (int64_t)s->device_bytes);
    s->host_space = passes->ok && s->host_bytes ? nde_malloc(s->host_bytes) : NULL;
    if (passes->ok && s->host_bytes && !s->host_space) {
        nde_error_set(s->error, NDE_ERROR_MEMORY, "out of memory for cuSOLVER's working space");
        passes->ok = false;
    }
    for (int64_t i = 0; passes->ok && i < given->count; i++) {
        point_at_matrix(s, call, copies, i);
        passes->ok = call_routine(s, false);
    }
}

nde_status nde_cuda_factor(nde_backend *backend, const nde_call *call, nde_work *work, nde_error *error)
{
    (void)work;
    nde_cuda *cuda = (nde_cuda *)backend;
    solving s = {.given = NDE_PARAMETERS(call, nde_factoring), .dtype = call->operands[0].dtype, .error = error};
    nde_passes passes;
    if (nde_load_cusolver(cuda->gpu->newest_cuda, error) != NDE_OK)
        return error->status;
    if (s.given->routine == NDE_GEEV && !(nde_cusolver.cusolverDnXgeev && nde_cusolver.cusolverDnXgeev_bufferSize))
        return nde_error_set(error, NDE_ERROR_UNSUPPORTED, "on a GPU, it needs the cuSOLVER of CUDA 12.6 or later");
    if (!nde_passes_begin(&passes, cuda, call, error))
        return error->status;
    nde_stream *stream = &cuda->streams.of[passes.stream];
    passes.ok = ensure_handle(stream, error) && NDE_CUSOLVER(error, cusolverDnCreateParams, &s.params);
    if (passes.ok) {
        s.handle = stream->solver;
        solve_batch(&s, call, &passes);
        nde_cusolver.cusolverDnDestroyParams(s.params);
    }
    const nde_status status = nde_passes_end(&passes);
    /* The stream may still be using the host's space. If the wait fails, so will any read of the results. */
    if (s.host_space)
        nde_cuda_synchronize(backend, call->out.buffer, &(nde_error){0});
    nde_free(s.host_space);
    return status;
}
