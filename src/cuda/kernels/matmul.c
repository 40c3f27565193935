/* The matmul primitive: cuBLAS for floats, and a kernel of our own for integers. */
#include "backend/primitives/matmul.h"
#include "cuda/driver/exit_guard.h"
#include "cuda/runtime/launch.h"

NDE_EMBED(nde_text_of_matmul, "cuda/kernels/matmul.cuh");
const nde_kernel_family nde_matmul_kernels = {.text = nde_text_of_matmul, .kernels = {"product"}};

static nde_status multiply_integers(nde_cuda *cuda, const nde_call *call, nde_product *p, nde_error *error)
{
    nde_launch launch;
    nde_launch_init(&launch, &nde_matmul_kernels, call);
    launch.numbers.block_rows = launch.numbers.block_cols = NDE_PRODUCT_TILE;
    launch.numbers.product.depth = p->k.extent;
    launch.numbers.product.left_stride = p->k.strides[NDE_LEFT];
    launch.numbers.product.right_stride = p->k.strides[NDE_RIGHT];
    nde_layout_append_blocks(&p->batch, &p->m, NDE_PRODUCT_TILE);
    nde_layout_append_blocks(&p->batch, &p->n, NDE_PRODUCT_TILE);
    return nde_launch_call(&launch, cuda, call, &p->batch, &p->m, &p->n, error);
}

static bool cublas_ok(nde_cu_result result, const char *function, nde_error *error)
{
    if (result != 0)
        nde_error_set(error, result == NDE_CUBLAS_STATUS_ALLOC_FAILED ? NDE_ERROR_MEMORY : NDE_ERROR_DEVICE,
                      "%s failed: %s", function, nde_cublas.cublasGetStatusString(result));
    return result == 0;
}

#define CUBLAS(error, function, ...) cublas_ok(nde_cublas.function(__VA_ARGS__), #function, error)

/* A handle has one workspace, so each stream has its own. */
static bool ensure_handle(nde_stream *stream, nde_error *error)
{
    static pthread_once_t started = PTHREAD_ONCE_INIT;
    nde_cublas_handle handle;
    if (stream->cublas)
        return true;
    if (!CUBLAS(error, cublasCreate_v2, &handle))
        return false;
    pthread_once(&started, nde_guard_exit);
    /* Otherwise it may add partial sums of 16-bit floats in 16 bits. */
    if (CUBLAS(error, cublasSetMathMode, handle, NDE_CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION) &&
        CUBLAS(error, cublasSetStream_v2, handle, stream->handle))
        stream->cublas = handle;
    else
        nde_cublas.cublasDestroy_v2(handle);
    return stream->cublas;
}

/* cuBLAS is column-major, so it is asked for the transposed product: right first, then left. */
static bool multiply_batch(const nde_cuda *cuda, nde_cublas_handle handle, const nde_call *call, const nde_product *p,
                           const nde_axis *batch, const int64_t *offsets, nde_error *error)
{
    static const unsigned types[NDE_N_DTYPES] = {[NDE_FLOAT32] = NDE_CUDA_R_32F,
                                                 [NDE_FLOAT64] = NDE_CUDA_R_64F,
                                                 [NDE_FLOAT16] = NDE_CUDA_R_16F,
                                                 [NDE_BFLOAT16] = NDE_CUDA_R_16BF};
    const nde_dtype dtype = call->out.dtype;
    const unsigned type = types[dtype];
    const unsigned compute = dtype == NDE_FLOAT64                       ? NDE_CUBLAS_COMPUTE_64F
                             : dtype == NDE_FLOAT32 && cuda->allow_tf32 ? NDE_CUBLAS_COMPUTE_32F_FAST_TF32
                                                                        : NDE_CUBLAS_COMPUTE_32F;
    const nde_scalar one = dtype == NDE_FLOAT64 ? (nde_scalar){.float64 = 1} : (nde_scalar){.float32 = 1}, zero = {0};
    bool turn_left, turn_right;
    const int64_t left_leading = nde_product_leading_stride(p, NDE_LEFT, &turn_left);
    const int64_t right_leading = nde_product_leading_stride(p, NDE_RIGHT, &turn_right);
    const unsigned left_op = turn_left ? NDE_CUBLAS_OP_T : NDE_CUBLAS_OP_N;
    const unsigned right_op = turn_right ? NDE_CUBLAS_OP_T : NDE_CUBLAS_OP_N;
    const int64_t m = p->m.extent, n = p->n.extent, k = p->k.extent, itemsize = nde_itemsize(dtype);
    const char *left = nde_view_data(&call->operands[0]) + offsets[NDE_LEFT] * itemsize;
    const char *right = nde_view_data(&call->operands[1]) + offsets[NDE_RIGHT] * itemsize;
    char *out = nde_view_data(&call->out) + offsets[NDE_OUT] * itemsize;

    if (batch->extent == 1)
        return CUBLAS(error, cublasGemmEx_64, handle, right_op, left_op, n, m, k, &one, right, type, right_leading,
                      left, type, left_leading, &zero, out, type, n, compute, NDE_CUBLAS_GEMM_DEFAULT);
    return CUBLAS(error, cublasGemmStridedBatchedEx_64, handle, right_op, left_op, n, m, k, &one, right, type,
                  right_leading, batch->strides[NDE_RIGHT], left, type, left_leading, batch->strides[NDE_LEFT], &zero,
                  out, type, n, batch->strides[NDE_OUT], batch->extent, compute, NDE_CUBLAS_GEMM_DEFAULT);
}

static nde_status multiply_floats(nde_cuda *cuda, const nde_call *call, nde_product *p, nde_error *error)
{
    /* cuBLAS walks one axis of the batch, and promises nothing for a negative stride. We walk the others. */
    int32_t longest = nde_layout_longest(&p->batch);
    const int64_t *strides = longest < 0 ? NULL : p->batch.axes[longest].strides;
    nde_axis batch;
    nde_layout_remove(&p->batch, strides && strides[NDE_LEFT] >= 0 && strides[NDE_RIGHT] >= 0 ? longest : -1, &batch);

    nde_uses uses;
    bool loaded = nde_load_cublas(cuda->gpu->newest_cuda, error) == NDE_OK;
    int stream = loaded ? nde_cuda_begin(cuda, call, &uses, error) : -1;
    if (stream < 0)
        return error->status;
    bool ok = ensure_handle(&cuda->streams.of[stream], error);
    nde_cursor at;
    nde_cursor_seek(&at, &p->batch, 0);
    for (int64_t left = nde_layout_size(&p->batch); ok && left > 0; left--, nde_cursor_advance(&at, &p->batch))
        ok = multiply_batch(cuda, cuda->streams.of[stream].cublas, call, p, &batch, at.offsets, error);
    return nde_cuda_end(cuda, stream, &uses, ok, error);
}

nde_status nde_cuda_matmul(nde_backend *backend, const nde_call *call, nde_work *work, nde_error *error)
{
    (void)work;
    nde_product product;
    nde_product_of_call(&product, call);
    return (nde_is_float(call->out.dtype) ? multiply_floats : multiply_integers)((nde_cuda *)backend, call, &product,
                                                                                 error);
}
