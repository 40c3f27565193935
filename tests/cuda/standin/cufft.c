/* cuFFT's batches of transforms along one axis, out of place, with the caller's working space. */
#include "memory.h"

#pragma GCC visibility push(default)
#include <cufftXt.h>
#pragma GCC visibility pop

#include <complex.h>
#include <math.h>
#include <stdlib.h>

typedef struct {
    cufftType type;
    int64_t length, count;
    size_t work_bytes;
    uintptr_t input, output, work;
    int direction;
} transforms;

typedef struct {
    transforms made;
    bool allocates;
    CUstream stream;
    vector_clock last_use;
} fft_plan;

static size_t real_size(const transforms *t)
{
    return t->type == CUFFT_Z2Z || t->type == CUFFT_D2Z || t->type == CUFFT_Z2D ? 8 : 4;
}

static bool from_reals(const transforms *t)
{
    return t->type == CUFFT_R2C || t->type == CUFFT_D2Z;
}

static bool to_reals(const transforms *t)
{
    return t->type == CUFFT_C2R || t->type == CUFFT_Z2D;
}

/* In a line of one side, given which sides are real. */
static int64_t reals_in_line(const transforms *t, bool is_real, bool other_is_real)
{
    return is_real ? t->length : 2 * (other_is_real ? t->length / 2 + 1 : t->length);
}

static double load(const transforms *t, int64_t i)
{
    return real_size(t) == 8 ? ((const double *)t->input)[i] : ((const float *)t->input)[i];
}

static void store(const transforms *t, int64_t i, double value)
{
    if (real_size(t) == 8)
        ((double *)t->output)[i] = value;
    else
        ((float *)t->output)[i] = (float)value;
}

/* Splits off the least factor. Roots[i * step] is the ith power of this length's root. */
static void transform(double complex *y, const double complex *x, int64_t n, int64_t step, const double complex *roots)
{
    if (n == 1) {
        *y = *x;
        return;
    }
    int64_t factor = 2;
    while (n % factor)
        factor++;
    const int64_t rest = n / factor;
    double complex *parts = allocate((size_t)n * sizeof *parts);
    for (int64_t j = 0; j < factor; j++)
        transform(parts + j * rest, x + j * step, rest, step * factor, roots);
    for (int64_t k = 0; k < n; k++) {
        y[k] = 0;
        for (int64_t j = 0; j < factor; j++)
            y[k] += parts[j * rest + k % rest] * roots[j * k % n * step];
    }
    free(parts);
}

/* The result is undefined if half a spectrum is not symmetric where it can be. */
static double complex point_at(const transforms *t, int64_t start, int64_t i)
{
    if (from_reals(t))
        return load(t, start + i);
    const int64_t stored = to_reals(t) && 2 * i > t->length ? t->length - i : i;
    const double re = load(t, start + 2 * stored), im = load(t, start + 2 * stored + 1);
    if (to_reals(t) && 2 * i % t->length == 0 && im != 0)
        return NAN;
    return re + I * (stored == i ? im : -im);
}

static void run_transforms(const operation *op)
{
    const transforms *t = (const transforms *)op->payload;
    const int64_t n = t->length, in = reals_in_line(t, from_reals(t), to_reals(t)),
                  out = reals_in_line(t, to_reals(t), from_reals(t));
    const size_t input_bytes = (size_t)(t->count * in) * real_size(t);
    open_for_kernel(op, t->input, input_bytes, to_reals(t) ? ACCESS_WRITE : ACCESS_READ);
    open_for_kernel(op, t->output, (size_t)(t->count * out) * real_size(t), ACCESS_WRITE);
    if (t->work_bytes) {
        open_for_kernel(op, t->work, t->work_bytes, ACCESS_WRITE);
        fill_with_garbage((void *)t->work, t->work_bytes);
    }
    double complex *roots = allocate(3 * (size_t)n * sizeof *roots), *x = roots + n, *y = x + n;
    for (int64_t i = 0; i < n; i++)
        roots[i] = cexp(I * (t->direction * 2 * M_PI * (double)i / (double)n));
    for (int64_t line = 0; line < t->count; line++) {
        for (int64_t i = 0; i < n; i++)
            x[i] = point_at(t, line * in, i);
        transform(y, x, n, 1, roots);
        for (int64_t i = 0; i < out; i++)
            store(t, line * out + i, to_reals(t) ? creal(y[i]) : i % 2 ? cimag(y[i / 2]) : creal(y[i / 2]));
    }
    free(roots);
    if (to_reals(t))
        fill_with_garbage((void *)t->input, input_bytes);
}

static fft_plan *find_plan(cufftHandle handle)
{
    return find_current_object(HANDLE_CUFFT, (void *)(uintptr_t)handle);
}

static cufftResult queue_transforms(fft_plan *plan, uintptr_t input, uintptr_t output, int direction)
{
    transforms t = plan->made;
    if (t.length == 0)
        return CUFFT_INVALID_PLAN;
    if (!input || !output || (input | output) % (2 * real_size(&t)) != 0 || abs(direction) != 1)
        return CUFFT_INVALID_VALUE;
    if (t.work_bytes && !t.work)
        return CUFFT_NO_WORKSPACE;
    if (input == output)
        fault("not modelled", "a transform in place");
    stream *s = find_current_stream(plan->stream);
    vector_clock before = host_clock;
    merge_clock(&before, stream_clock(s));
    for (int i = 0; i < MAX_STREAMS; i++)
        if (plan->last_use.ticks[i] > before.ticks[i])
            fault("unordered access", "one cuFFT plan may run on two streams at once");
    t.input = input;
    t.output = output;
    t.direction = from_reals(&t) ? CUFFT_FORWARD : to_reals(&t) ? CUFFT_INVERSE : direction;
    operation *op = enqueue(s, WORK_KERNEL, current_call(), run_transforms, sizeof t);
    *(transforms *)op->payload = t;
    plan->last_use = op->clock;
    return CUFFT_SUCCESS;
}

cufftResult cufftXtExec(cufftHandle handle, void *input, void *output, int direction)
{
    cufftResult status = enter(__func__);
    if (status != CUFFT_SUCCESS)
        return status;
    return leave(queue_transforms(find_plan(handle), (uintptr_t)input, (uintptr_t)output, direction));
}

cufftResult cufftCreate(cufftHandle *handle)
{
    cufftResult status = enter(__func__);
    if (status != CUFFT_SUCCESS)
        return status;
    fft_plan *plan = allocate(sizeof *plan);
    plan->allocates = true;
    *handle = (cufftHandle)(uintptr_t)open_handle(HANDLE_CUFFT, plan, current_context());
    return leave(CUFFT_SUCCESS);
}

cufftResult cufftDestroy(cufftHandle handle)
{
    cufftResult status = enter(__func__);
    if (status != CUFFT_SUCCESS)
        return status;
    fft_plan *plan = find_plan(handle);
    if (!host_has_seen(&plan->last_use))
        fault("use after destroy", "a cuFFT plan was destroyed while it may be running");
    free(plan);
    close_handle(HANDLE_CUFFT, (void *)(uintptr_t)handle);
    return leave(CUFFT_SUCCESS);
}

cufftResult cufftSetAutoAllocation(cufftHandle handle, int allocates)
{
    cufftResult status = enter(__func__);
    if (status != CUFFT_SUCCESS)
        return status;
    find_plan(handle)->allocates = allocates;
    return leave(CUFFT_SUCCESS);
}

/* Without the embeddings the layout is packed, and the strides and distances are ignored. */
cufftResult cufftMakePlanMany64(cufftHandle handle, int rank, long long *lengths, long long *input_embedding,
                                long long input_stride, long long input_distance, long long *output_embedding,
                                long long output_stride, long long output_distance, cufftType type, long long count,
                                size_t *work_bytes)
{
    (void)input_stride, (void)input_distance, (void)output_stride, (void)output_distance;
    cufftResult status = enter(__func__);
    if (status != CUFFT_SUCCESS)
        return status;
    fft_plan *plan = find_plan(handle);
    if (rank != 1 || input_embedding || output_embedding || plan->allocates)
        fault("not modelled", "a cuFFT plan with several axes, a layout, or its own working space");
    if (plan->made.length)
        return leave(CUFFT_INVALID_PLAN);
    if (*lengths < 1 || count < 1)
        return leave(CUFFT_INVALID_SIZE);
    transforms t = {.type = type, .length = *lengths, .count = count};
    if (type != CUFFT_C2C && type != CUFFT_Z2Z && !from_reals(&t) && !to_reals(&t))
        return leave(CUFFT_INVALID_TYPE);
    const bool is_power_of_two = (t.length & (t.length - 1)) == 0;
    *work_bytes = t.work_bytes = is_power_of_two ? 0 : 2 * (size_t)(t.length * count) * real_size(&t);
    plan->made = t;
    return leave(CUFFT_SUCCESS);
}

cufftResult cufftSetStream(cufftHandle handle, cudaStream_t stream_handle)
{
    cufftResult status = enter(__func__);
    if (status != CUFFT_SUCCESS)
        return status;
    find_current_stream(stream_handle);
    find_plan(handle)->stream = stream_handle;
    return leave(CUFFT_SUCCESS);
}

cufftResult cufftSetWorkArea(cufftHandle handle, void *work)
{
    cufftResult status = enter(__func__);
    if (status != CUFFT_SUCCESS)
        return status;
    find_plan(handle)->made.work = (uintptr_t)work;
    return leave(CUFFT_SUCCESS);
}
