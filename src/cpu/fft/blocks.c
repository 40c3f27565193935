/* Transforming blocks, in place. */
#include "cpu/fft/plan.h"

/* What is left of the first-level cache beside the tables, and of the second. */
enum { NEAR_BYTES = 16 << 10, FAR_BYTES = 256 << 10 };

/* The first `count` passes. Each part is finished while it is in the cache. */
static void run_passes(const nde_fft_loops *loops, const nde_fft_pass *passes, int32_t count, char *x, int64_t points)
{
    if (count > 1 && points * loops->point_bytes > NEAR_BYTES) {
        const int64_t span = passes[count - 1].span;
        const int64_t part = span * nde_larger(NEAR_BYTES / (span * loops->point_bytes), 1);
        for (int64_t at = 0; at < points; at += part)
            run_passes(loops, passes, count - 1, x + at * loops->point_bytes, nde_lesser(part, points - at));
        loops->pass(x, &passes[count - 1], points);
        return;
    }
    for (int32_t i = 0; i < count; i++)
        loops->pass(x, &passes[i], points);
}

static void convolve(const nde_fft_loops *loops, const nde_prime_plan *plan, char *x, char *spare)
{
    const nde_block_plan *cycle = &plan->cycle;
    const int64_t bytes = cycle->points * loops->point_bytes, count = plan->points - plan->is_rader;
    char *product = spare + bytes;
    if (!plan->is_rader)
        memset(spare, 0, (size_t)bytes);
    loops->place(spare, plan->order_in, x + plan->is_rader * loops->point_bytes, plan->chirp_in, count);
    run_passes(loops, cycle->passes, cycle->n_passes, spare, cycle->points);
    loops->place(product, cycle->order, spare, plan->filter, cycle->points);
    if (plan->is_rader) {
        loops->add(product, product, x);
        loops->add(x, x, spare);
    }
    run_passes(loops, cycle->passes, cycle->n_passes, product, cycle->points);
    loops->place(x, plan->order_out, product, plan->chirp_out, count);
}

void nde_transform_blocks(const nde_fft_loops *loops, const nde_block_plan *plan, nde_blocks x, int64_t count,
                          char *spare)
{
    const bool are_joined = x.pitch == plan->points && count * x.pitch * loops->point_bytes <= NEAR_BYTES;
    const int64_t points = are_joined ? count * plan->points : plan->points;
    for (int64_t i = 0; i < (are_joined ? 1 : count); i++) {
        char *block = x.data + i * x.pitch * loops->point_bytes;
        for (int64_t at = 0; plan->primes && at < points; at += plan->primes->points)
            convolve(loops, plan->primes, block + at * loops->point_bytes, spare);
        run_passes(loops, plan->passes, plan->n_passes, block, points);
    }
}

/* A block has only a cache line from each row of memory, and memory is slow at so little. */
int64_t nde_blocks_together(const nde_fft_loops *loops, int64_t points, bool from_columns)
{
    enum { LEAST_RUN = 512 };
    const int64_t bytes = points * loops->point_bytes, near = NEAR_BYTES / 2 / bytes;
    return nde_larger(near, from_columns ? nde_clamp(FAR_BYTES / bytes, 1, LEAST_RUN / loops->point_bytes) : 1);
}
