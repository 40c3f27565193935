/* Choosing radices and methods. The estimates depend on nothing but the key, so neither do a result's bits. */
#include "cpu/fft/plan.h"

#include <math.h>

/* In tenths of a cycle for a point. */
enum { MOVE_COST = 25, TURN_COST = 50, FACTOR_COST = 25, OVERFLOW_COST = 15 };

/* In points: a block that fills the first-level cache, and the longest that is worth having. */
enum { NEAR_POINTS = 512, MOST_POINTS = 16384 };

static int64_t cost_of_radix(int64_t radix)
{
    static const int64_t costs[] = {[2] = 20, [3] = 22, [4] = 22, [5] = 28, [7] = 38, [8] = 32};
    return radix <= 8 ? costs[radix] : 40 + 6 * radix;
}

static void add_pass(nde_block_plan *plan, int64_t radix)
{
    plan->passes[plan->n_passes++] = (nde_fft_pass){.radix = radix};
}

/* Odd radices come first, so that the later passes' strides do not all fall on one set of the cache. */
static int64_t choose_radices(nde_block_plan *plan, int64_t points)
{
    int twos = __builtin_ctzll((uint64_t)points);
    int64_t rest = points >> twos;
    plan->n_passes = 0;
    for (int64_t radix = 3; radix <= NDE_LARGEST_RADIX && radix <= rest; radix += 2)
        for (; rest % radix == 0; rest /= radix)
            add_pass(plan, radix);
    for (; twos >= 3 && twos != 4; twos -= 3)
        add_pass(plan, 8);
    for (; twos >= 2; twos -= 2)
        add_pass(plan, 4);
    if (twos)
        add_pass(plan, 2);
    return rest;
}

static int64_t cost_of_passes(const nde_block_plan *plan, int64_t points)
{
    int64_t cost = 0;
    for (int32_t i = 0; i < plan->n_passes; i++)
        cost += cost_of_radix(plan->passes[i].radix);
    for (int64_t size = NEAR_POINTS; size < points; size *= 2)
        cost += OVERFLOW_COST;
    return points * cost / 10;
}

static bool is_prime(int64_t odd)
{
    for (int64_t divisor = 3; divisor * divisor <= odd; divisor += 2)
        if (odd % divisor == 0)
            return false;
    return true;
}

/* The least product of 2, 3, 5 and 7 that is above `length`. */
static int64_t next_smooth(int64_t length)
{
    int64_t best = 2 * length;
    for (int64_t sevens = 1; sevens < best; sevens *= 7)
        for (int64_t fives = sevens; fives < best; fives *= 5)
            for (int64_t threes = fives; threes < best; threes *= 3) {
                int64_t product = threes;
                while (product <= length)
                    product *= 2;
                best = nde_lesser(best, product);
            }
    return best;
}

/* Of a convolution in blocks, or INT64_MAX if the length does not suit one. */
static int64_t cost_of_cycle(int64_t length)
{
    nde_block_plan plan;
    return choose_radices(&plan, length) > 1 ? INT64_MAX
                                             : 2 * cost_of_passes(&plan, length) + 3 * length * FACTOR_COST / 10;
}

int64_t nde_design_cycle(int64_t points)
{
    const int64_t least = 2 * points - 1;
    int64_t best = points - 1, best_cost = is_prime(points) ? cost_of_cycle(best) : INT64_MAX;
    for (int64_t length = next_smooth(least - 1); length < least + least / 3; length = next_smooth(length)) {
        const int64_t cost = cost_of_cycle(length);
        best = cost < best_cost ? length : best;
        best_cost = nde_lesser(cost, best_cost);
    }
    return best;
}

int64_t nde_design_block(nde_block_plan *plan, int64_t points)
{
    const int64_t rest = choose_radices(plan, points), cycle = rest > 1 ? nde_design_cycle(rest) : 0;
    plan->points = points;
    plan->spare = 2 * cycle;
    plan->cost = cost_of_passes(plan, points) + (cycle ? points / rest * cost_of_cycle(cycle) : 0);
    int64_t span = rest;
    for (int32_t i = 0; i < plan->n_passes; span *= plan->passes[i++].radix)
        plan->passes[i].span = span;
    return rest;
}

static int64_t cost_of_block(int64_t points, int64_t moving)
{
    nde_block_plan plan;
    nde_design_block(&plan, points);
    return plan.cost + points * moving / 10;
}

static void keep_cheaper(nde_fft_design *best, nde_fft_design other)
{
    if (other.cost < best->cost)
        *best = other;
}

static nde_fft_design best_split(int64_t lanes, int64_t points)
{
    enum { SET_UP = 150, MOST_SKEW = 9 };
    nde_fft_design best = {.cost = INT64_MAX};
    const int64_t root = (int64_t)sqrt((double)points), longest = nde_larger(MOST_POINTS, MOST_SKEW * root);
    for (int64_t rows = root; rows >= 2 && points / rows <= longest; rows--) {
        const int64_t columns = points / rows;
        if (rows * columns != points)
            continue;
        const int64_t down = nde_pieces(columns, lanes) * cost_of_block(rows, MOVE_COST + TURN_COST);
        const int64_t along = nde_pieces(rows, lanes) * cost_of_block(columns, MOVE_COST);
        keep_cheaper(&best, (nde_fft_design){NDE_FFT_SPLIT, rows, columns, SET_UP + down + along});
    }
    return best;
}

static nde_fft_design best_chirp(int64_t lanes, int64_t shortest)
{
    nde_fft_design best = {.cost = INT64_MAX};
    const int64_t least = nde_pieces(shortest, lanes * lanes);
    for (int64_t tiles = next_smooth(nde_larger(least - 1, 1)); tiles <= 2 + least + least / 4;
         tiles = next_smooth(tiles)) {
        const nde_fft_design split = best_split(lanes, tiles * lanes * lanes);
        keep_cheaper(&best,
                     (nde_fft_design){NDE_FFT_CHIRP, split.rows, split.columns, nde_saturating_product(2, split.cost)});
    }
    return best;
}

nde_fft_design nde_design_fft(const nde_fft_key *key)
{
    enum { STAGING_COST = 8 };
    const int64_t lanes = key->loops->lanes, points = key->points;
    nde_fft_design best = best_split(lanes, points);
    /* No convolution beats a split that costs so little. */
    if (best.cost / points > 50 / lanes)
        keep_cheaper(&best, best_chirp(lanes, key->points_in + key->points_out - 1));
    best.cost += key->is_strided ? STAGING_COST * points : 0;
    if (points <= MOST_POINTS)
        keep_cheaper(&best, (nde_fft_design){.method = NDE_FFT_ACROSS,
                                             .cost = 1 + cost_of_block(points, 2L * MOVE_COST) / key->lanes_filled});
    return best;
}
