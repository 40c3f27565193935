/* cuSOLVER's dense routines. The host's LAPACK does the arithmetic; what is checked here is how they are called. */
#include "memory.h"

#pragma GCC visibility push(default)
#include <cusolverDn.h>
#pragma GCC visibility pop

#include <dlfcn.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    CUstream stream;
} solver_handle;

/* Memory on the device. One that is not used has no bytes. */
typedef struct {
    const void *address;
    size_t bytes;
    access_kind kind;
} region;

enum { GETRF, GETRS, POTRF, GEQRF, ORGQR, SYEVD, GESVD, GEEV };
enum { SPACE_BYTES = 256, HOST_BYTES = 64 };

typedef struct {
    int routine;
    cudaDataType type;
    int m, n, k;
    char job, other_job;
    region a, values, left, right, space, info;
    bool is_valid;
} request;

static bool is_complex(cudaDataType type)
{
    return type == CUDA_C_32F || type == CUDA_C_64F;
}

static size_t part_size(cudaDataType type)
{
    return type == CUDA_R_64F || type == CUDA_C_64F ? 8 : 4;
}

static bool is_type_of(cudaDataType type, cudaDataType matrix_type, bool should_be_complex)
{
    return part_size(type) == part_size(matrix_type) && is_complex(type) == should_be_complex;
}

static region elements(const void *address, cudaDataType type, int64_t count, access_kind kind)
{
    return (region){address, (size_t)count * part_size(type) * (is_complex(type) ? 2 : 1), kind};
}

/* LAPACK */

/* Every argument is an address, and a routine ignores those that it does not have. The lengths of any strings follow.
 */
static void call_lapack(const request *r, const char *name, const void *const *given, int count)
{
    enum { MOST = 18 };
    static void *library;
    char symbol[16];
    const void *a[MOST];
    void (*routine)(const void *, const void *, const void *, const void *, const void *, const void *, const void *,
                    const void *, const void *, const void *, const void *, const void *, const void *, const void *,
                    const void *, const void *, const void *, const void *);
    for (int i = 0; i < MOST; i++)
        a[i] = i < count ? given[i] : (const void *)1;
    snprintf(symbol, sizeof symbol, "%c%s_", "sdcz"[2 * is_complex(r->type) + (part_size(r->type) == 8)], name);
    library = library ? library : dlopen("libopenblas.so.0", RTLD_NOW | RTLD_LOCAL);
    void *address = library ? dlsym(library, symbol) : NULL;
    if (!address)
        fault("not modelled", "cuSOLVER needs %s of libopenblas.so.0", symbol);
    memcpy((void *)&routine, (void *)&address, sizeof address);
    routine(a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9], a[10], a[11], a[12], a[13], a[14], a[15], a[16],
            a[17]);
}

#define LAPACK(name, ...)                                                                                              \
    call_lapack(r, name, (const void *[]){__VA_ARGS__}, (int)(sizeof((const void *[]){__VA_ARGS__}) / sizeof(void *)))

/* Each of `work`, `reals` and `integers` has *length elements. */
static void run_direct(const request *r, char *work, const int *length, int *integers)
{
    const void *a = r->a.address, *info = r->info.address;
    int64_t *pivots = (int64_t *)r->values.address;
    if (r->routine == GETRF) {
        LAPACK("getrf", &r->m, &r->n, a, &r->m, integers, info);
        for (int i = 0; i < r->n; i++)
            pivots[i] = integers[i];
    } else if (r->routine == GETRS) {
        for (int i = 0; i < r->m; i++)
            integers[i] = (int)pivots[i];
        LAPACK("getrs", "N", &r->m, &r->n, r->left.address, &r->m, integers, a, &r->m, info);
    } else if (r->routine == POTRF) {
        LAPACK("potrf", &r->job, &r->n, a, &r->n, info);
    } else if (r->routine == GEQRF) {
        LAPACK("geqrf", &r->m, &r->n, a, &r->m, r->values.address, work, length, info);
    } else {
        LAPACK(is_complex(r->type) ? "ungqr" : "orgqr", &r->m, &r->n, &r->k, a, &r->m, r->values.address, work, length,
               info);
    }
}

static void run_iterative(const request *r, char *work, const int *length, char *reals)
{
    const void *a = r->a.address, *info = r->info.address, *left = r->left.address, *right = r->right.address;
    char *values = (char *)r->values.address;
    const size_t size = part_size(r->type), n = (size_t)r->n;
    const int *rows = &r->m, *cols = &r->n;
    for (size_t i = 0; i < r->a.bytes / size; i++)
        if (!isfinite(size == 8 ? ((const double *)a)[i] : ((const float *)a)[i]))
            fault("not finite", "cuSOLVER might iterate for ever on this matrix");
    /* The complex routines take `reals` before `info`. */
    const void *next = is_complex(r->type) ? reals : info, *last = is_complex(r->type) ? info : (const void *)1;
    if (r->routine == SYEVD) {
        LAPACK(is_complex(r->type) ? "heev" : "syev", &r->other_job, &r->job, cols, a, cols, values, work, length, next,
               last);
    } else if (r->routine == GESVD) {
        LAPACK("gesvd", &r->job, &r->other_job, rows, cols, a, rows, values, left, rows, right, cols, work, length,
               next, last);
    } else if (is_complex(r->type)) {
        LAPACK("geev", "N", &r->job, cols, a, cols, values, left, cols, right, cols, work, length, reals, info);
    } else {
        LAPACK("geev", "N", &r->job, cols, a, cols, reals, reals + n * size, left, cols, right, cols, work, length,
               info);
        for (size_t i = 0; i < 2 * n; i++)
            memcpy(values + i * size, reals + (i % 2 * n + i / 2) * size, size);
    }
}

/* LAPACK works on copies, since OpenBLAS reads a little past its operands. */
static void run_request(const operation *op)
{
    enum { MARGIN = 4096 };
    const request *given = (const request *)op->payload;
    request r = *given;
    const region *on_device[] = {&given->a, &given->values, &given->left, &given->right, &given->space, &given->info};
    region *on_host[] = {&r.a, &r.values, &r.left, &r.right, &r.space, &r.info};
    const size_t count = sizeof on_host / sizeof on_host[0];
    for (size_t i = 0; i < count; i++) {
        on_host[i]->address = allocate(on_host[i]->bytes + MARGIN);
        if (!on_host[i]->bytes)
            continue;
        open_for_kernel(op, (uintptr_t)on_device[i]->address, on_device[i]->bytes, on_device[i]->kind);
        memcpy((void *)on_host[i]->address, on_device[i]->address, on_host[i]->bytes);
    }
    fill_with_garbage((void *)r.space.address, r.space.bytes);
    const int length = 70 * (r.m + r.n) + 5000;
    char *work = allocate((size_t)length * 16), *more = allocate((size_t)length * 8);
    if (r.routine < SYEVD)
        run_direct(&r, work, &length, (int *)more);
    else
        run_iterative(&r, work, &length, more);
    free(more);
    free(work);
    for (size_t i = 0; i < count; i++) {
        if (on_host[i]->bytes && on_host[i]->kind == ACCESS_WRITE)
            memcpy((void *)on_device[i]->address, on_host[i]->address, on_host[i]->bytes);
        free((void *)on_host[i]->address);
    }
}

/* Calls */

static request about(int routine, cudaDataType type, void *a, int64_t m, int64_t n, int64_t lda, int *info)
{
    if (lda != m)
        fault("not modelled", "cuSOLVER with a leading stride of %lld for %lld rows", (long long)lda, (long long)m);
    return (request){routine,
                     type,
                     (int)m,
                     (int)n,
                     .a = elements(a, type, m * n, ACCESS_WRITE),
                     .info = {info, sizeof *info, ACCESS_WRITE},
                     .is_valid = m > 0 && n > 0};
}

static void give_space(request *r, cudaDataType compute, void *space, size_t bytes)
{
    r->space = (region){space, bytes, ACCESS_WRITE};
    r->is_valid &= compute == r->type && bytes >= SPACE_BYTES;
}

static cusolverStatus_t submit(const char *function, cusolverDnHandle_t handle, cusolverDnParams_t params, request r)
{
    const cusolverStatus_t status = enter(function);
    if (status != CUSOLVER_STATUS_SUCCESS)
        return status;
    const solver_handle *h = find_current_object(HANDLE_CUSOLVER, handle);
    if (r.routine != ORGQR)
        find_object(HANDLE_CUSOLVER_PARAMS, params);
    if (r.is_valid)
        *(request *)enqueue(find_current_stream(h->stream), WORK_KERNEL, function, run_request, sizeof r)->payload = r;
    return leave(r.is_valid ? CUSOLVER_STATUS_SUCCESS : CUSOLVER_STATUS_INVALID_VALUE);
}

static cusolverStatus_t answer(const char *function, cusolverDnHandle_t handle, size_t *on_device, size_t *on_host,
                               size_t host_bytes)
{
    const cusolverStatus_t status = enter(function);
    if (status != CUSOLVER_STATUS_SUCCESS)
        return status;
    find_current_object(HANDLE_CUSOLVER, handle);
    *on_device = SPACE_BYTES;
    *on_host = host_bytes;
    return leave(CUSOLVER_STATUS_SUCCESS);
}

#pragma GCC diagnostic ignored "-Wunused-parameter"

#define START cusolverDnHandle_t handle, cusolverDnParams_t params
#define MATRIX(qualifier, x) cudaDataType x##_type, qualifier void *x, int64_t ld##x
#define SIZES cudaDataType compute, size_t *on_device, size_t *on_host
#define SPACE cudaDataType compute, void *space, size_t bytes, void *host_space, size_t host_bytes, int *info

cusolverStatus_t cusolverDnXgetrf_bufferSize(START, int64_t m, int64_t n, MATRIX(const, a), SIZES)
{
    return answer(__func__, handle, on_device, on_host, 0);
}

cusolverStatus_t cusolverDnXgetrf(START, int64_t m, int64_t n, MATRIX(, a), int64_t *pivots, SPACE)
{
    request r = about(GETRF, a_type, a, m, n, lda, info);
    r.values = (region){pivots, (size_t)n * sizeof *pivots, ACCESS_WRITE};
    r.is_valid &= m == n;
    give_space(&r, compute, space, bytes);
    return submit(__func__, handle, params, r);
}

cusolverStatus_t cusolverDnXgetrs(START, cublasOperation_t turn, int64_t n, int64_t cols, MATRIX(const, a),
                                  const int64_t *pivots, MATRIX(, b), int *info)
{
    request r = about(GETRS, b_type, b, n, cols, ldb, info);
    r.left = elements(a, a_type, n * n, ACCESS_READ);
    r.values = (region){pivots, (size_t)n * sizeof *pivots, ACCESS_READ};
    r.is_valid &= turn == CUBLAS_OP_N && lda == n && a_type == b_type;
    return submit(__func__, handle, params, r);
}

cusolverStatus_t cusolverDnXpotrf_bufferSize(START, cublasFillMode_t triangle, int64_t n, MATRIX(const, a), SIZES)
{
    return answer(__func__, handle, on_device, on_host, 0);
}

cusolverStatus_t cusolverDnXpotrf(START, cublasFillMode_t triangle, int64_t n, MATRIX(, a), SPACE)
{
    request r = about(POTRF, a_type, a, n, n, lda, info);
    r.job = triangle == CUBLAS_FILL_MODE_UPPER ? 'U' : 'L';
    give_space(&r, compute, space, bytes);
    return submit(__func__, handle, params, r);
}

cusolverStatus_t cusolverDnXgeqrf_bufferSize(START, int64_t m, int64_t n, MATRIX(const, a), cudaDataType tau_type,
                                             const void *tau, SIZES)
{
    return answer(__func__, handle, on_device, on_host, 0);
}

cusolverStatus_t cusolverDnXgeqrf(START, int64_t m, int64_t n, MATRIX(, a), cudaDataType tau_type, void *tau, SPACE)
{
    request r = about(GEQRF, a_type, a, m, n, lda, info);
    r.values = elements(tau, tau_type, m < n ? m : n, ACCESS_WRITE);
    r.is_valid &= tau_type == a_type;
    give_space(&r, compute, space, bytes);
    return submit(__func__, handle, params, r);
}

#define DEFINE_ORGQR(name, T, type)                                                                                    \
    cusolverStatus_t name##_bufferSize(cusolverDnHandle_t handle, int m, int n, int k, const T *a, int lda,            \
                                       const T *tau, int *length)                                                      \
    {                                                                                                                  \
        *length = SPACE_BYTES / sizeof(T);                                                                             \
        return answer(__func__, handle, &(size_t){0}, &(size_t){0}, 0);                                                \
    }                                                                                                                  \
    cusolverStatus_t name(cusolverDnHandle_t handle, int m, int n, int k, T *a, int lda, const T *tau, T *space,       \
                          int length, int *info)                                                                       \
    {                                                                                                                  \
        request r = about(ORGQR, type, a, m, n, lda, info);                                                            \
        r.k = k;                                                                                                       \
        r.values = elements(tau, type, k, ACCESS_READ);                                                                \
        r.is_valid &= m >= n && n >= k;                                                                                \
        give_space(&r, type, space, (size_t)length * sizeof(T));                                                       \
        return submit(__func__, handle, NULL, r);                                                                      \
    }
DEFINE_ORGQR(cusolverDnSorgqr, float, CUDA_R_32F)
DEFINE_ORGQR(cusolverDnDorgqr, double, CUDA_R_64F)
DEFINE_ORGQR(cusolverDnCungqr, cuComplex, CUDA_C_32F)
DEFINE_ORGQR(cusolverDnZungqr, cuDoubleComplex, CUDA_C_64F)

cusolverStatus_t cusolverDnXsyevd_bufferSize(START, cusolverEigMode_t mode, cublasFillMode_t triangle, int64_t n,
                                             MATRIX(const, a), cudaDataType w_type, const void *w, SIZES)
{
    return answer(__func__, handle, on_device, on_host, 0);
}

cusolverStatus_t cusolverDnXsyevd(START, cusolverEigMode_t mode, cublasFillMode_t triangle, int64_t n, MATRIX(, a),
                                  cudaDataType w_type, void *w, SPACE)
{
    request r = about(SYEVD, a_type, a, n, n, lda, info);
    r.job = triangle == CUBLAS_FILL_MODE_UPPER ? 'U' : 'L';
    r.other_job = mode == CUSOLVER_EIG_MODE_VECTOR ? 'V' : 'N';
    r.values = elements(w, w_type, n, ACCESS_WRITE);
    r.is_valid &= is_type_of(w_type, a_type, false);
    give_space(&r, compute, space, bytes);
    return submit(__func__, handle, params, r);
}

cusolverStatus_t cusolverDnXgesvd_bufferSize(START, signed char u_job, signed char vt_job, int64_t m, int64_t n,
                                             MATRIX(const, a), cudaDataType s_type, const void *s, MATRIX(const, u),
                                             MATRIX(const, vt), SIZES)
{
    return answer(__func__, handle, on_device, on_host, 0);
}

cusolverStatus_t cusolverDnXgesvd(START, signed char u_job, signed char vt_job, int64_t m, int64_t n, MATRIX(, a),
                                  cudaDataType s_type, void *s, MATRIX(, u), MATRIX(, vt), SPACE)
{
    request r = about(GESVD, a_type, a, m, n, lda, info);
    r.job = (char)u_job;
    r.other_job = (char)vt_job;
    r.values = elements(s, s_type, n, ACCESS_WRITE);
    r.left = elements(u, u_type, m * (u_job == 'A' ? m : u_job == 'S' ? n : 0), ACCESS_WRITE);
    r.right = elements(vt, vt_type, vt_job == 'N' ? 0 : n * n, ACCESS_WRITE);
    r.is_valid &=
        m >= n && ldu == m && ldvt == n && u_type == a_type && vt_type == a_type && is_type_of(s_type, a_type, false);
    give_space(&r, compute, space, bytes);
    return submit(__func__, handle, params, r);
}

cusolverStatus_t cusolverDnXgeev_bufferSize(START, cusolverEigMode_t left, cusolverEigMode_t right, int64_t n,
                                            MATRIX(const, a), cudaDataType w_type, const void *w, MATRIX(const, vl),
                                            MATRIX(const, vr), SIZES)
{
    return answer(__func__, handle, on_device, on_host, HOST_BYTES);
}

cusolverStatus_t cusolverDnXgeev(START, cusolverEigMode_t left, cusolverEigMode_t right, int64_t n, MATRIX(, a),
                                 cudaDataType w_type, void *w, MATRIX(, vl), MATRIX(, vr), SPACE)
{
    const bool has_vectors = right == CUSOLVER_EIG_MODE_VECTOR;
    request r = about(GEEV, a_type, a, n, n, lda, info);
    r.job = has_vectors ? 'V' : 'N';
    r.values = elements(w, w_type, n, ACCESS_WRITE);
    r.right = elements(vr, vr_type, has_vectors ? n * n : 0, ACCESS_WRITE);
    r.is_valid &= left == CUSOLVER_EIG_MODE_NOVECTOR && is_type_of(w_type, a_type, true) && vr_type == a_type &&
                  ldvl >= 1 && (has_vectors ? ldvr == n : ldvr >= 1) && host_space && host_bytes >= HOST_BYTES;
    give_space(&r, compute, space, bytes);
    return submit(__func__, handle, params, r);
}

/* Handles */

static cusolverStatus_t create(const char *function, handle_kind kind, void **handle)
{
    const cusolverStatus_t status = enter(function);
    if (status != CUSOLVER_STATUS_SUCCESS)
        return status;
    *handle = open_handle(kind, allocate(sizeof(solver_handle)), current_context());
    return leave(CUSOLVER_STATUS_SUCCESS);
}

static cusolverStatus_t destroy(const char *function, handle_kind kind, const void *handle)
{
    const cusolverStatus_t status = enter(function);
    if (status != CUSOLVER_STATUS_SUCCESS)
        return status;
    free(find_current_object(kind, handle));
    close_handle(kind, handle);
    return leave(CUSOLVER_STATUS_SUCCESS);
}

cusolverStatus_t cusolverDnCreate(cusolverDnHandle_t *handle)
{
    return create(__func__, HANDLE_CUSOLVER, (void **)handle);
}

cusolverStatus_t cusolverDnDestroy(cusolverDnHandle_t handle)
{
    return destroy(__func__, HANDLE_CUSOLVER, handle);
}

cusolverStatus_t cusolverDnCreateParams(cusolverDnParams_t *params)
{
    return create(__func__, HANDLE_CUSOLVER_PARAMS, (void **)params);
}

cusolverStatus_t cusolverDnDestroyParams(cusolverDnParams_t params)
{
    return destroy(__func__, HANDLE_CUSOLVER_PARAMS, params);
}

cusolverStatus_t cusolverDnSetStream(cusolverDnHandle_t handle, cudaStream_t stream_handle)
{
    const cusolverStatus_t status = enter(__func__);
    if (status != CUSOLVER_STATUS_SUCCESS)
        return status;
    solver_handle *h = find_current_object(HANDLE_CUSOLVER, handle);
    find_current_stream(stream_handle);
    h->stream = stream_handle;
    return leave(CUSOLVER_STATUS_SUCCESS);
}
