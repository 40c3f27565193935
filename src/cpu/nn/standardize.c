/* The statistics and gradients of norms. A channel is still in the cache when its gradient is written. */
#include "backend/primitives/standardize.h"

#include "cpu/nn/gradient_loops.h"

#include <math.h>

typedef struct channels {
    const nde_gradient_loops *loops;
    const nde_call *call;
} channels;

typedef struct statistics {
    double mean, variance, mean_g, covariance;
} statistics;

static const float *operand_of(const nde_call *call, int32_t operand, int64_t at)
{
    return operand < call->n_operands ? (const float *)nde_view_data(&call->operands[operand]) + at : NULL;
}

/* The sums are about the first value, so that a large mean does not cancel. */
static statistics statistics_of(const channels *c, int64_t channel, bool keeps_mean)
{
    const int64_t *shape = c->call->shape;
    const float *x = operand_of(c->call, 0, channel * shape[2]);
    const double centre = keeps_mean || !isfinite(*x) ? 0 : *x, n = (double)(shape[0] * shape[2]);
    const nde_moments m = c->loops->moments(x, operand_of(c->call, 1, channel * shape[2]), shape[0], shape[2],
                                            shape[1] * shape[2], centre);
    const double shift = keeps_mean ? 0 : m.x / n, variance = m.xx / n - shift * shift;
    return (statistics){centre + shift, variance < 0 ? 0 : variance, keeps_mean ? 0 : m.g / n,
                        (m.gx - shift * m.g) / n};
}

static void find_moments(void *context, int64_t first, int64_t end)
{
    const channels *c = context;
    for (int64_t channel = first; channel < end; channel++) {
        const statistics of = statistics_of(c, channel, false);
        ((float *)nde_view_data(&c->call->out))[channel] = (float)of.mean;
        ((float *)c->call->further[0]->data)[channel] = (float)of.variance;
    }
}

static void find_gradients(void *context, int64_t first, int64_t end)
{
    const channels *c = context;
    const nde_call *call = c->call;
    const nde_standardizing *given = NDE_PARAMETERS(call, nde_standardizing);
    const int64_t *shape = call->shape;
    for (int64_t channel = first; channel < end; channel++) {
        const statistics of = statistics_of(c, channel, given->keeps_mean);
        const float *weight = operand_of(call, 2, channel);
        const double scale = 1 / sqrt(of.variance + given->epsilon), slope = of.covariance * scale;
        const double lost = ((float)of.mean - of.mean) * scale * slope; /* by rounding the mean */
        const nde_standard_gradient by = {(float)of.mean, (float)scale, (float)(of.mean_g + lost), (float)slope,
                                          (float)(weight ? *weight * scale : scale)};
        for (int64_t run = shape[0] - 1; run >= 0; run--) {
            const int64_t at = (run * shape[1] + channel) * shape[2];
            c->loops->standardize_back((float *)nde_view_data(&call->out) + at, operand_of(call, 0, at),
                                       operand_of(call, 1, at), shape[2], &by);
        }
        if (weight) {
            ((float *)call->further[0]->data)[channel] = (float)(slope * (double)(shape[0] * shape[2]));
            ((float *)call->further[1]->data)[channel] = (float)(of.mean_g * (double)(shape[0] * shape[2]));
        }
    }
}

static nde_status share_channels(nde_backend *backend, const nde_call *call, void (*body)(void *, int64_t, int64_t))
{
    const nde_cpu *cpu = (nde_cpu *)backend;
    nde_cpu_share(cpu, call->shape[1], nde_call_cost(call) / call->shape[1], body,
                  &(channels){NDE_LOOPS(cpu->loops, nde_gradient_loops), call});
    return NDE_OK;
}

nde_status nde_cpu_moments(nde_backend *backend, const nde_call *call, nde_work *work, nde_error *error)
{
    (void)work;
    (void)error;
    return share_channels(backend, call, find_moments);
}

nde_status nde_cpu_standardize_back(nde_backend *backend, const nde_call *call, nde_work *work, nde_error *error)
{
    (void)work;
    (void)error;
    return share_channels(backend, call, find_gradients);
}
