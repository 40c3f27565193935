/* Making a plan's tables. The same code runs twice: first to measure them, and then to fill them in. */
#include "cpu/fft/plan.h"

#include <math.h>

typedef struct builder {
    nde_cpu *cpu;
    const nde_fft_loops *loops;
    char *base; /* NULL while measuring */
    int64_t used;
    bool lacks_memory;
} builder;

typedef struct root {
    double re, im;
} root;

static void *reserve(builder *b, int64_t bytes)
{
    void *start = b->base ? b->base + b->used : NULL;
    b->used += nde_round_up(bytes, NDE_CACHE_LINE);
    return start;
}

static void *reserve_factors(builder *b, int64_t count)
{
    return reserve(b, 2 * count * b->loops->real_bytes);
}

static int32_t *reserve_order(builder *b, int64_t count)
{
    return reserve(b, count * (int64_t)sizeof(int32_t));
}

/* exp(-2 pi i k / n), for k below n. The angle is brought within an eighth of a turn in integers, and so exactly. */
static root root_of_unity(int64_t k, int64_t n)
{
    const int64_t quarters = (8 * k + n) / (2 * n);
    const double angle = M_PI_2 * ((double)(4 * k - quarters * n) / (double)n), c = cos(angle), s = sin(angle);
    return (root[]){{c, -s}, {-s, -c}, {-c, s}, {s, c}}[quarters % 4];
}

/* exp(-pi i k k / n) */
static root chirp_at(int64_t k, int64_t n)
{
    __extension__ typedef unsigned __int128 wide;
    return root_of_unity((int64_t)((wide)k * (wide)k % (wide)(2 * n)), 2 * n);
}

static void set_real(const builder *b, void *table, int64_t i, double value)
{
    if (b->loops->real_bytes == sizeof(float))
        ((float *)table)[i] = (float)value;
    else
        ((double *)table)[i] = value;
}

static double real_at(const builder *b, const void *table, int64_t i)
{
    return b->loops->real_bytes == sizeof(float) ? ((const float *)table)[i] : ((const double *)table)[i];
}

static void set_factor(const builder *b, void *table, int64_t i, root value)
{
    set_real(b, table, 2 * i, value.re);
    set_real(b, table, 2 * i + 1, value.im);
}

static root factor_at(const builder *b, const void *table, int64_t i)
{
    return (root){real_at(b, table, 2 * i), real_at(b, table, 2 * i + 1)};
}

static void set_lane(const builder *b, void *points, int64_t i, int64_t lane, root value)
{
    set_real(b, points, 2 * i * b->loops->lanes + lane, value.re);
    set_real(b, points, (2 * i + 1) * b->loops->lanes + lane, value.im);
}

static root conjugate(root z)
{
    return (root){z.re, -z.im};
}

/* ---- Blocks ---- */

static void build_pass(builder *b, nde_fft_pass *pass, int32_t *order)
{
    const int64_t radix = pass->radix, span = pass->span;
    void *twiddles = reserve_factors(b, (span - 1) * (radix - 1)), *roots = reserve_factors(b, radix);
    if (!b->base)
        return;
    for (int64_t i = 1; i < span; i++)
        for (int64_t k = 1; k < radix; k++)
            set_factor(b, twiddles, (i - 1) * (radix - 1) + k - 1, root_of_unity(i * k, radix * span));
    for (int64_t k = 0; k < radix; k++)
        set_factor(b, roots, k, root_of_unity(k, radix));
    for (int64_t i = span - 1; i >= 0; i--)
        for (int64_t k = radix - 1; k >= 0; k--)
            order[i * radix + k] = (int32_t)(k * span + order[i]);
    pass->twiddles = twiddles;
    pass->roots = roots;
}

/* `span` is what comes before the first pass. */
static void build_passes(builder *b, nde_block_plan *plan, int64_t span)
{
    plan->order = reserve_order(b, plan->points);
    for (int32_t i = 0; b->base && i < span; i++)
        plan->order[i] = i;
    for (int32_t i = 0; i < plan->n_passes; i++)
        build_pass(b, &plan->passes[i], plan->order);
}

static int64_t generator_of(int64_t prime)
{
    for (int64_t candidate = 2;; candidate++) {
        int64_t period = 1;
        for (int64_t power = candidate; power != 1; power = power * candidate % prime)
            period++;
        if (period == prime - 1)
            return candidate;
    }
}

/* The cycle is transformed forwards twice, which reverses it. The filter and the last order allow for that. */
static void fill_rader(const builder *b, nde_prime_plan *plan, char *filter)
{
    const int64_t n = plan->points, generator = generator_of(n);
    const int32_t *order = plan->cycle.order;
    for (int64_t i = 0, power = 1; i < n - 1; i++, power = power * generator % n) {
        plan->order_in[power - 1] = order[i];
        plan->order_out[i] = (int32_t)power;
        set_lane(b, filter, order[(n - 1 - i) % (n - 1)], 0, root_of_unity(power, n));
    }
}

static void fill_bluestein(const builder *b, nde_prime_plan *plan, char *filter)
{
    const int64_t n = plan->points, length = plan->cycle.points;
    const int32_t *order = plan->cycle.order;
    for (int64_t i = 0; i < n; i++) {
        const root chirp = chirp_at(i, n);
        plan->order_in[i] = order[i];
        plan->order_out[i] = (int32_t)(n - 1 - i);
        set_factor(b, plan->chirp_in, i, chirp);
        set_factor(b, plan->chirp_out, n - 1 - i, chirp);
        set_lane(b, filter, order[(length - (n - 1) + i) % length], 0, conjugate(chirp));
        set_lane(b, filter, order[(length - (n - 1) - i) % length], 0, conjugate(chirp));
    }
}

static void fill_primes(builder *b, nde_prime_plan *plan)
{
    const int64_t length = plan->cycle.points, lanes = b->loops->lanes;
    nde_room room;
    if (!nde_cpu_take_room(b->cpu, &room, length * b->loops->point_bytes)) {
        b->lacks_memory = true;
        return;
    }
    memset(room.data, 0, (size_t)(length * b->loops->point_bytes));
    (plan->is_rader ? fill_rader : fill_bluestein)(b, plan, room.data);
    nde_transform_blocks(b->loops, &plan->cycle, (nde_blocks){room.data, length}, 1, NULL);
    for (int64_t i = 0; i < 2 * length; i++)
        set_real(b, plan->filter, i, real_at(b, room.data, i * lanes) / (double)length);
    nde_cpu_give_room(b->cpu, &room);
}

static nde_prime_plan *build_primes(builder *b, int64_t points, int64_t length)
{
    nde_prime_plan *place = reserve(b, sizeof *place), plan = {.points = points, .is_rader = length < points};
    nde_design_block(&plan.cycle, length);
    build_passes(b, &plan.cycle, 1);
    plan.order_in = reserve_order(b, points);
    plan.order_out = reserve_order(b, points);
    plan.filter = reserve_factors(b, length);
    plan.chirp_in = plan.is_rader ? NULL : reserve_factors(b, points);
    plan.chirp_out = plan.is_rader ? NULL : reserve_factors(b, points);
    if (place) {
        fill_primes(b, &plan);
        *place = plan;
    }
    return place;
}

static void build_block(builder *b, nde_block_plan *plan, int64_t points)
{
    const int64_t rest = nde_design_block(plan, points);
    build_passes(b, plan, rest);
    plan->primes = rest > 1 ? build_primes(b, rest, plan->spare / 2) : NULL;
}

/* ---- Lines ---- */

/* A twiddle is the product of one for its lane and one for its block, so the tables are a fraction of the line. */
static void build_twiddles(builder *b, nde_split_plan *plan)
{
    const int64_t rows = plan->down.points, columns = plan->along.points;
    const int64_t lanes = b->loops->lanes, n_blocks = nde_pieces(columns, lanes), n = rows * columns;
    plan->lane_twiddles = reserve(b, rows * b->loops->point_bytes);
    plan->block_twiddles = reserve_factors(b, n_blocks * rows);
    for (int64_t row = 0; b->base && row < rows; row++)
        for (int64_t lane = 0; lane < lanes; lane++)
            set_lane(b, plan->lane_twiddles, row, lane, root_of_unity(row * lane % n, n));
    for (int64_t block = 0; b->base && block < n_blocks; block++)
        for (int64_t row = 0; row < rows; row++)
            set_factor(b, plan->block_twiddles, block * rows + row, root_of_unity(row * block * lanes, n));
}

static void fill_chirp(const builder *b, const nde_fft_plan *plan, char *filter)
{
    const int64_t n = plan->key.points, length = plan->design.rows * plan->design.columns;
    memset(filter, 0, (size_t)(2 * length * b->loops->real_bytes));
    for (int64_t i = 0; i < n; i++) {
        /* The second half mirrors the first, with a sign. */
        root chirp = 2 * i > n ? factor_at(b, plan->chirp, n - i) : chirp_at(i, n);
        chirp = 2 * i > n && n % 2 ? (root){-chirp.re, -chirp.im} : chirp;
        set_factor(b, plan->chirp, i, chirp);
        const root tap = {chirp.re / (double)length, -chirp.im / (double)length};
        if (i < plan->key.points_out)
            set_factor(b, filter, i, tap);
        if (i > 0 && i < plan->key.points_in)
            set_factor(b, filter, length - i, tap);
    }
}

static void build_chirp(builder *b, nde_fft_plan *plan)
{
    const int64_t reals = 2 * plan->design.rows * plan->design.columns;
    plan->back.down = plan->split.along;
    plan->back.along = plan->split.down;
    build_twiddles(b, &plan->back);
    plan->chirp = reserve_factors(b, plan->key.points);
    plan->filter = reserve(b, nde_bytes_of_rows(b->loops, &plan->split));
    nde_room room = {0};
    if (!b->base || b->lacks_memory)
        return;
    b->lacks_memory = !nde_cpu_take_room(b->cpu, &room, reals * b->loops->real_bytes);
    if (b->lacks_memory)
        return;
    fill_chirp(b, plan, room.data);
    b->lacks_memory =
        !nde_transform_filter(b->cpu, plan, (nde_lines){.data = room.data, .limit = reals, .scale = {1, 1}});
    nde_cpu_give_room(b->cpu, &room);
}

static void build(builder *b, nde_fft_plan *plan)
{
    const int64_t n = plan->key.points;
    b->used = nde_round_up(sizeof *plan, NDE_CACHE_LINE);
    if (plan->design.method == NDE_FFT_ACROSS) {
        build_block(b, &plan->across, n);
    } else {
        build_block(b, &plan->split.down, plan->design.rows);
        build_block(b, &plan->split.along, plan->design.columns);
        build_twiddles(b, &plan->split);
    }
    if (plan->design.method == NDE_FFT_CHIRP)
        build_chirp(b, plan);
    plan->mirror_twiddles = plan->key.is_paired ? reserve_factors(b, n / 2 + 1) : NULL;
    for (int64_t k = 0; plan->mirror_twiddles && k <= n / 2; k++)
        set_factor(b, plan->mirror_twiddles, k, root_of_unity(2 * k + n, 4 * n));
}

nde_fft_plan *nde_make_fft_plan(nde_cpu *cpu, const nde_fft_key *key)
{
    nde_fft_plan measured = {.key = *key, .design = nde_design_fft(key)};
    builder b = {.cpu = cpu, .loops = key->loops};
    build(&b, &measured);
    measured.buffer = nde_cpu_allocate_space(cpu, b.used);
    if (!measured.buffer)
        return NULL;
    b.base = measured.buffer->data;
    nde_fft_plan *plan = memcpy(b.base, &measured, sizeof measured);
    build(&b, plan);
    if (!b.lacks_memory)
        return plan;
    nde_cpu_free(&cpu->backend, measured.buffer);
    return NULL;
}
