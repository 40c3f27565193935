/* What a layer does to its results before it stores them: clip(y + bias + residual, low, high), or curve(y + bias). */
#ifndef NDE_BACKEND_PRIMITIVES_EPILOGUE_H
#define NDE_BACKEND_PRIMITIVES_EPILOGUE_H

#include "backend/primitive.h"

/* A NaN passes through. With `gates` the result is a hard swish: y times clip(y / 6 + 0.5), for bounds of 0 and 1. */
typedef struct nde_bounds {
    float low, high;
    bool gates;
} nde_bounds;

typedef enum { NDE_NO_CURVE, NDE_SILU, NDE_GELU, NDE_GELU_TANH, NDE_N_CURVES } nde_curve;

/* gelu_tanh is x * sigmoid(x * (LINEAR + CUBIC * x * x)), which unlike 1 + tanh does not cancel. */
#define NDE_GELU_LINEAR (M_2_SQRTPI * M_SQRT2)
#define NDE_GELU_CUBIC (0.044715 * NDE_GELU_LINEAR)

/* In place. */
typedef void (*nde_curve_loop)(float *x, int64_t rows, int64_t cols, int64_t stride);

/* The bias and the residual are the last operands, in that order. The residual lies as the result does. */
typedef struct nde_epilogue {
    bool has_bias, has_residual, clips;
    uint8_t curve; /* an nde_curve, with neither a residual nor a clip */
    nde_bounds bounds;
} nde_epilogue;

/* The same, for a kernel. Each may be NULL. */
typedef struct nde_epilogue_data {
    const float *bias, *residual;
    const nde_bounds *bounds;
    nde_curve_loop curve;
} nde_epilogue_data;

static inline float nde_within(float x, const nde_bounds *bounds)
{
    if (!bounds)
        return x;
    const float y = bounds->gates ? x * (1.0F / 6) + 0.5F : x;
    const float clipped = y < bounds->low ? bounds->low : y > bounds->high ? bounds->high : y;
    return bounds->gates ? x * clipped : clipped;
}

/* In a pass of its own, on some columns of a result of (rows, cols) whose bias goes along the rows. */
static inline void nde_run_epilogue(const nde_epilogue_data *e, float *out, int64_t rows, int64_t cols,
                                    int64_t first_col, int64_t end_col)
{
    for (int64_t row = 0; row < rows; row++, out += cols) {
        for (int64_t col = first_col; e->bias && col < end_col; col++)
            out[col] += e->bias[col];
        for (int64_t col = first_col; e->residual && col < end_col; col++)
            out[col] += e->residual[row * cols + col];
        for (int64_t col = first_col; e->bounds && col < end_col; col++)
            out[col] = nde_within(out[col], e->bounds);
        if (e->curve && end_col > first_col)
            e->curve(out + first_col, 1, end_col - first_col, cols);
    }
}

#endif
