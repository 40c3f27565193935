/* Packing 8-bit weights, and multiplying by them. loops.h has the idea. */
#include "cpu/quantized/epilogue.h"

/* A tile's sums stay in registers, and a band's are finished together. */
enum { TILE_ROWS = NDE_LEVEL_TILE_ROWS, BAND_ROWS = NDE_LEVEL_BAND_ROWS, QUAD_BYTES = NDE_QUAD * NDE_LEVEL_COLS };

/* A column's four weights fill a 32-bit lane. These are the first and third of them, and the second and fourth. */
NDE_INLINE vector_i16 even_weights(const int8_t *quad, int64_t v)
{
    return (vector_i16)(((const vector_u16 *)quad)[v] << 8) >> 8;
}

NDE_INLINE vector_i16 odd_weights(const int8_t *quad, int64_t v)
{
    return ((const vector_i16 *)quad)[v] >> 8;
}

NDE_INLINE vector_u32 sums_of_pairs(vector_i16 words)
{
    return (vector_u32)(((vector_i32)((vector_u32)words << 16) >> 16) + ((vector_i32)words >> 16));
}

/* ---- Packing ---- */

static void interleave_quad(uint8_t *restrict to, const nde_panel *from, int64_t first, int64_t rows, int64_t cols,
                            uint8_t flip)
{
    const int64_t down = from->row_stride, across = from->col_stride;
    const bool is_whole = rows >= NDE_QUAD && cols == NDE_LEVEL_COLS && !NDE_IS_FALLBACK;
    const uint8_t *restrict w = (const uint8_t *)from->data + (rows > 0 ? first * down : 0);
    if (is_whole && across == 1) {
        NDE_ROLLED for (int64_t col = 0; col < NDE_LEVEL_COLS; col++) EACH(i, NDE_QUAD) to[col * NDE_QUAD + i] =
            w[i * down + col] ^ flip;
    } else if (is_whole && down == 1) {
        for (int64_t col = 0; col < NDE_LEVEL_COLS; col++) {
            uint32_t four;
            memcpy(&four, w + col * across, NDE_QUAD);
            four ^= flip * 0x01010101U;
            memcpy(to + col * NDE_QUAD, &four, NDE_QUAD);
        }
    } else {
        memset(to, 0, QUAD_BYTES);
        for (int64_t i = 0; i < nde_lesser(rows, NDE_QUAD); i++)
            for (int64_t col = 0; col < cols; col++) {
                NDE_STAY_SCALAR();
                to[col * NDE_QUAD + i] = w[i * down + col * across] ^ flip;
            }
    }
}

NDE_INLINE bool any_of(vector_i16 mask)
{
    uint64_t words[NDE_VECTOR_BYTES / 8], any = 0;
    memcpy(words, &mask, sizeof words);
    EACH(i, NDE_VECTOR_BYTES / 8) any |= words[i];
    return any;
}

/* 255 times the positive weights of a sum, or times the negative ones, fits 16 bits if they add up to at most 128. */
static uint8_t mark_step(nde_strip_header *header, const int8_t *step)
{
    enum { MOST = 128 };
    vector_i16 above[ACROSS] = {{0}}, below[ACROSS] = {{0}}, over_in_four = {0};
    int method = NDE_BY_TWOS;
    EACH(quad, 2)
    {
        vector_i16 over = {0}, negative[ACROSS], total[ACROSS];
        EACH(v, ACROSS)
        {
            const vector_i16 even = even_weights(step + quad * QUAD_BYTES, v),
                             odd = odd_weights(step + quad * QUAD_BYTES, v);
            negative[v] = -((even & (even >> 15)) + (odd & (odd >> 15)));
            total[v] = even + odd;
            over |= (total[v] + negative[v] > MOST) | (negative[v] > MOST);
            above[v] += total[v] + negative[v];
            below[v] += negative[v];
        }
        if (!any_of(over))
            continue;
        method |= NDE_BY_MAGNITUDES << quad;
        /* x ^ 0x80 is x - 128, and x ^ 0x7f is one less than its negation. */
        EACH(v, ACROSS)
        ((vector_u32 *)header->shortfalls)[v] += sums_of_pairs(total[v]) * 128 + sums_of_pairs(negative[v]);
    }
    EACH(v, ACROSS)
    {
        over_in_four |= (above[v] > MOST) | (below[v] > MOST);
        ((vector_u32 *)header->sums)[v] += sums_of_pairs(above[v] - below[v]);
    }
    return (uint8_t)(any_of(over_in_four) ? method : NDE_BY_FOURS);
}

static void pack(char *strip, const nde_panel *from, int64_t depth, int64_t cols, uint8_t flip)
{
    nde_strip_header *header = memset(strip, 0, (size_t)nde_strip_header_bytes(depth));
    uint8_t *step = (uint8_t *)strip + nde_strip_header_bytes(depth);
    for (int64_t k = 0; k < depth; k += NDE_STEP_DEPTH, step += NDE_STEP_BYTES) {
        NDE_ROLLED for (int64_t i = 0; i < NDE_STEP_DEPTH; i += NDE_QUAD)
            interleave_quad(step + i * NDE_LEVEL_COLS, from, k + i, depth - k - i, cols, flip);
        header->methods[k / NDE_STEP_DEPTH] = mark_step(header, (const int8_t *)step);
    }
}

/* ---- A few rows times a strip ---- */

typedef struct tile {
    const uint8_t *x, *methods;
    const int8_t *w;
    int64_t x_stride, steps;
    int64_t ahead; /* from the weights to some that will be needed later */
} tile;

#ifdef __AVX2__
/* In assembly, since gcc otherwise reorders the sums until they spill. */
#define ADD_WIDENED(sum, words)                                                                                        \
    __asm__ volatile("vpaddd %1, %0, %0" : "+x"(sum) : "x"(_mm256_madd_epi16(words, _mm256_set1_epi16(1))))

/* Likewise: it would load for all the methods ahead of the branch. */
NDE_INLINE __m256i four_levels(const uint8_t *x)
{
    __m256i levels;
    __asm__ volatile("vpbroadcastd %1, %0" : "=x"(levels) : "m"(*(const uint8_t(*)[NDE_QUAD])x));
    return levels;
}

NDE_INLINE void step_by_fours(vector_u32 sums[][ACROSS], const uint8_t *x, int64_t stride, const __m256i_u *w, int rows)
{
    const __m256i held[] = {w[0], w[1], w[2]};
    EACH(row, rows)
    {
        const __m256i first = four_levels(x + row * stride), second = four_levels(x + row * stride + NDE_QUAD);
        ADD_WIDENED(sums[row][0],
                    _mm256_add_epi16(_mm256_maddubs_epi16(first, held[0]), _mm256_maddubs_epi16(second, held[2])));
        /* There is no register for the last weights. */
        __m256i last;
        __asm__ volatile("vpmaddubsw %2, %1, %0" : "=x"(last) : "x"(second), "m"(w[3]));
        ADD_WIDENED(sums[row][1], _mm256_add_epi16(_mm256_maddubs_epi16(first, held[1]), last));
    }
}

NDE_INLINE void quad_by_twos(vector_u32 sums[][ACROSS], const uint8_t *x, int64_t stride, const __m256i_u *w, int rows)
{
    const __m256i held[] = {w[0], w[1]};
    EACH(row, rows)
    {
        const __m256i levels = four_levels(x + row * stride);
        EACH(v, ACROSS) ADD_WIDENED(sums[row][v], _mm256_maddubs_epi16(levels, held[v]));
    }
}

NDE_INLINE void quad_by_magnitudes(vector_u32 sums[][ACROSS], const uint8_t *x, int64_t stride, const __m256i_u *w,
                                   int rows)
{
    static const uint64_t top_bits[] = {0x8080808080808080, 0x8080808080808080, 0x8080808080808080, 0x8080808080808080};
    __m256i sizes[ACROSS], flips[ACROSS];
    EACH(v, ACROSS)
    {
        sizes[v] = _mm256_abs_epi8(w[v]);
        __asm__ volatile("vpxor %0, %0, %0; vpcmpgtb %1, %0, %0; vpxor %2, %0, %0"
                         : "=&x"(flips[v])
                         : "m"(w[v]), "m"(top_bits));
    }
    EACH(row, rows)
    {
        const __m256i levels = four_levels(x + row * stride);
        EACH(v, ACROSS) ADD_WIDENED(sums[row][v], _mm256_maddubs_epi16(sizes[v], levels ^ flips[v]));
    }
}

NDE_INLINE void multiply_rows(vector_u32 out[][ACROSS], const vector_u32 *starts, const tile *t, int rows)
{
    vector_u32 sums[TILE_ROWS][ACROSS];
    EACH(row, rows) EACH(v, ACROSS) sums[row][v] = starts[v];
    const uint8_t *x = t->x;
    const int64_t stride = t->x_stride, ahead = t->ahead;
    const __m256i_u *w = (const __m256i_u *)t->w;
    for (const uint8_t *method = t->methods, *end = method + t->steps; method < end;
         method++, x += NDE_STEP_DEPTH, w += 2 * (int64_t)ACROSS) {
        nde_fetch(w, ahead);
        if (rows < TILE_ROWS)
            nde_fetch(w, ahead + NDE_CACHE_LINE);
        if (__builtin_expect(*method == NDE_BY_FOURS, true)) {
            step_by_fours(sums, x, stride, w, rows);
            continue;
        }
        EACH(i, 2)
        {
            if (*method & NDE_BY_MAGNITUDES << i)
                quad_by_magnitudes(sums, x + i * NDE_QUAD, stride, w + i * ACROSS, rows);
            else
                quad_by_twos(sums, x + i * NDE_QUAD, stride, w + i * ACROSS, rows);
        }
    }
    EACH(row, rows) EACH(v, ACROSS) out[row][v] = sums[row][v];
}

/* Returns how many of the rows it took. */
NDE_INLINE int64_t multiply_tile(vector_u32 sums[][ACROSS], const vector_u32 *starts, const tile *t, int64_t rows)
{
    if (rows >= TILE_ROWS)
        multiply_rows(sums, starts, t, TILE_ROWS);
    else if (rows >= 2)
        multiply_rows(sums, starts, t, 2);
    else
        multiply_rows(sums, starts, t, 1);
    return rows >= TILE_ROWS ? TILE_ROWS : nde_lesser(rows, 2);
}

/* Each weight fits the low half of its lane. */
NDE_INLINE vector_u32 levels_times(const uint8_t *x, vector_i32 weights)
{
    return (vector_u32)_mm256_madd_epi16(_mm256_cvtepu8_epi32(_mm_loadl_epi64((const __m128i *)x)), (__m256i)weights);
}

enum { FOLLOWS_METHODS = true };
#else
/* A product of two bytes fits 16 bits, which every vector unit can multiply. */
static int64_t multiply_tile(vector_u32 out[][ACROSS], const vector_u32 *starts, const tile *t, int64_t rows)
{
    (void)rows;
    vector_u32 sums[ACROSS];
    EACH(v, ACROSS) sums[v] = starts[v];
    for (int64_t quad = 0; quad < 2 * t->steps; quad++) {
        uint32_t four;
        memcpy(&four, t->x + quad * NDE_QUAD, sizeof four);
        const vector_u16 levels = (vector_u16)((vector_u32){0} + four);
        const int8_t *w = t->w + quad * QUAD_BYTES;
        EACH(v, ACROSS)
        sums[v] += sums_of_pairs(even_weights(w, v) * (vector_i16)(levels & 0xff)) +
                   sums_of_pairs(odd_weights(w, v) * (vector_i16)(levels >> 8));
    }
    EACH(v, ACROSS) out[0][v] = sums[v];
    return 1;
}

NDE_INLINE vector_u32 levels_times(const uint8_t *x, vector_i32 weights)
{
    return (vector_u32)((vector_i32){x[0], x[1], x[2], x[3]} * weights);
}

enum { FOLLOWS_METHODS = false };
#endif

/* A patch has all the channels for each tap, and the strip takes 16 of them. */
NDE_INLINE void depthwise_tile(vector_u32 out[][ACROSS], const vector_u32 *starts, const uint8_t *x,
                               const vector_i32 *weights, const nde_level_plan *plan)
{
    const int64_t channels = plan->call->shape[3], stride = plan->patch_bytes;
    vector_u32 sums[TILE_ROWS][ACROSS];
    EACH(row, TILE_ROWS) EACH(v, ACROSS) sums[row][v] = starts[v];
    for (int64_t left = plan->depth; left > 0; left--, x += channels, weights += ACROSS) {
        EACH(row, TILE_ROWS) EACH(v, ACROSS) sums[row][v] += levels_times(x + row * stride + v * LANES_f32, weights[v]);
    }
    EACH(row, TILE_ROWS) EACH(v, ACROSS) out[row][v] = sums[row][v];
}

static void multiply_depthwise(const nde_level_plan *plan, const nde_patches *patches, int64_t col, const int8_t *w,
                               const epilogue *e)
{
    const int64_t taps = plan->depth;
    vector_i32 *weights = (vector_i32 *)patches->widened;
    for (int64_t tap = 0; tap < taps; tap++)
        EACH(v, ACROSS)
        {
            const vector_u32 fours = ((const vector_u32 *)(w + tap / NDE_QUAD * QUAD_BYTES))[v];
            weights[tap * ACROSS + v] =
                ((vector_i32)(fours << (24 - tap % NDE_QUAD * 8)) >> 24) - (vector_i32)e->w_zeros[v];
        }
    for (int64_t first = 0; first < patches->count; first += BAND_ROWS) {
        const int64_t count = nde_lesser(BAND_ROWS, patches->count - first);
        vector_u32 sums[BAND_ROWS][ACROSS];
        for (int64_t row = 0; row < count; row += TILE_ROWS)
            depthwise_tile(sums + row, e->starts, patches->rows + (first + row) * plan->patch_bytes + col, weights,
                           plan);
        finish_rows(e, sums, first, count);
    }
}

static void multiply_in_wide_bands(const nde_level_plan *plan, const nde_patches *patches, const tile *t,
                                   const epilogue *e)
{
    for (int64_t first = 0; first < patches->count; first += BAND_ROWS) {
        const int64_t count = nde_lesser(BAND_ROWS, patches->count - first);
        vector_u32 sums[BAND_ROWS][ACROSS];
        for (int64_t row = first; row < first + count; row++)
            nde_fetch(e->out, row * e->row_bytes);
        plan->wide_band(&(nde_level_band){sums, e->starts, t->x + first * t->x_stride, t->w, t->x_stride, count,
                                          nde_pieces(plan->depth, NDE_QUAD)});
        finish_rows(e, sums, first, count);
    }
}

static void multiply(const nde_level_plan *plan, const nde_patches *patches, int64_t col)
{
    const int64_t strip_bytes = nde_level_strip_bytes(plan->depth);
    const char *strip =
        element_at(&plan->call->operands[NDE_Q_W], patches->group, 0) + col / NDE_LEVEL_COLS * strip_bytes;
    const nde_strip_header *header = (const nde_strip_header *)strip;
    tile t = {patches->rows, header->methods, (const int8_t *)strip + nde_strip_header_bytes(plan->depth),
              plan->patch_bytes, .steps = nde_pieces(plan->depth, NDE_STEP_DEPTH)};
    epilogue e;
    begin_epilogue(&e, plan, patches, col, header);
    if (plan->given->is_depthwise) {
        multiply_depthwise(plan, patches, col, t.w, &e);
        return;
    }
    if (plan->wide_band && patches->count >= TILE_ROWS) {
        multiply_in_wide_bands(plan, patches, &t, &e);
        return;
    }
    if (FOLLOWS_METHODS)
        EACH(v, ACROSS) e.starts[v] += ((const vector_u32 *)header->shortfalls)[v];
    for (int64_t first = 0; first < patches->count; first += BAND_ROWS) {
        const int64_t end = nde_lesser(first + BAND_ROWS, patches->count);
        vector_u32 sums[BAND_ROWS][ACROSS];
        for (int64_t row = first, rows; row < end; row += rows, t.x += rows * t.x_stride) {
            /* The first two tiles fetch the next strip between them, a line a step. */
            t.ahead = patches->count < 2 * (int64_t)TILE_ROWS || row >= 2 * (int64_t)TILE_ROWS
                          ? NDE_FETCH_AHEAD
                          : t.steps * NDE_STEP_BYTES + (row ? NDE_CACHE_LINE : 0);
            EACH(i, TILE_ROWS) nde_fetch(e.out, (row + i) * e.row_bytes);
            rows = multiply_tile(sums + (row - first), e.starts, &t, end - row);
        }
        finish_rows(&e, sums, first, end - first);
    }
}

const nde_level_product_loops NDE_FOR_THIS_ISA(nde_level_product_loops) = {pack, multiply};
