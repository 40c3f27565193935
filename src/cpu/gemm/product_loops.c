/* Matrix products. A block of b is packed in strips two vectors wide. A few rows of a, read where they lie, then stay
 * in the first-level cache while every strip passes, and their sums stay in registers. */
#include "base/integers.h"
#include "cpu/gemm/tiny_products.h"
#include "cpu/gemm/weighted_rows.h"

#include <string.h>

#define EACH(i, end) _Pragma("GCC unroll 6") for (int i = 0; i < (end); i++)

enum { DEPTH = NDE_PRODUCT_DEPTH, STRIP_BYTES = 2 * NDE_VECTOR_BYTES, MOST_ROWS = 6, TURNED_ROWS = 8 };

/* A multiply and an add that are apart need another register. */
#ifdef __AVX2__
#define FLOAT_ROWS MOST_ROWS
#else
#define FLOAT_ROWS 4
#endif

/* A few rows of the result, across the strips of one block. Strides are in bytes. */
typedef struct band {
    char *c;
    const char *a, *b;
    int64_t c_stride, a_row_stride, a_depth_stride, b_depth_stride, b_strip_stride;
    int64_t depth, cols;
    bool adds, may_spill; /* into the next rows, which are written later */
} band;

typedef void (*band_loop)(const band *band);

#define BAND_LOOPS(name, T, add_product)                                                                               \
    typedef T name##_vector __attribute__((vector_size(NDE_VECTOR_BYTES), aligned(sizeof(T)), may_alias));             \
    NDE_INLINE void name##_tile(const band *t, char *c, const char *b, int64_t cols, int rows, int vectors)            \
    {                                                                                                                  \
        name##_vector sums[MOST_ROWS][2];                                                                              \
        EACH(row, rows) sums[row][0] = sums[row][1] = (name##_vector){0};                                              \
        const int64_t down = t->a_row_stride, along = t->a_depth_stride, step = t->b_depth_stride;                     \
        const char *upper = t->a, *lower = t->a + (rows > 3 ? 3 * down : 0);                                           \
        _Pragma("GCC unroll 2") for (int64_t left = t->depth; left > 0;                                                \
                                     left--, b += step, upper += along, lower += along)                                \
        {                                                                                                              \
            name##_vector line[2];                                                                                     \
            EACH(v, vectors) line[v] = ((const name##_vector *)b)[v];                                                  \
            EACH(row, rows)                                                                                            \
            {                                                                                                          \
                const name##_vector factor =                                                                           \
                    *(const T *)((row < 3 ? upper : lower) + row % 3 * down) - (name##_vector){0};                     \
                EACH(v, vectors) add_product(sums[row][v], line[v], factor);                                           \
            }                                                                                                          \
        }                                                                                                              \
        const bool is_whole = cols * (int64_t)sizeof(T) >= vectors * NDE_VECTOR_BYTES || t->may_spill, adds = t->adds; \
        const int64_t c_stride = t->c_stride;                                                                          \
        name##_vector edge[MOST_ROWS][2];                                                                              \
        EACH(row, rows)                                                                                                \
        {                                                                                                              \
            name##_vector *to = is_whole ? (name##_vector *)(c + row * c_stride) : edge[row];                          \
            if (is_whole && adds)                                                                                      \
                EACH(v, vectors) sums[row][v] += to[v];                                                                \
            EACH(v, vectors) to[v] = sums[row][v];                                                                     \
        }                                                                                                              \
        if (!is_whole)                                                                                                 \
            name##_store_edge(t, c, (const T *)edge, rows, cols);                                                      \
    }                                                                                                                  \
    NDE_INLINE void name##_band(const band *t, int rows)                                                               \
    {                                                                                                                  \
        enum { WIDTH = STRIP_BYTES / sizeof(T) };                                                                      \
        const char *b = t->b;                                                                                          \
        char *c = t->c;                                                                                                \
        for (int64_t cols = t->cols; cols > 0; cols -= WIDTH, b += t->b_strip_stride, c += STRIP_BYTES) {              \
            EACH(row, rows) nde_fetch(c, row * t->c_stride + STRIP_BYTES - 1);                                         \
            if (2 * cols > WIDTH)                                                                                      \
                name##_tile(t, c, b, cols, rows, 2);                                                                   \
            else                                                                                                       \
                name##_tile(t, c, b, cols, rows, 1);                                                                   \
        }                                                                                                              \
    }

#define PRODUCT(name, T, add_product, ROWS)                                                                            \
    NDE_ONE_COPY static void name##_store_edge(const band *t, char *c, const T *edge, int rows, int64_t cols)          \
    {                                                                                                                  \
        for (int row = 0; row < rows; row++, c += t->c_stride, edge += STRIP_BYTES / sizeof(T))                        \
            NDE_ROLLED for (int64_t col = 0; col < cols; col++)((T *)c)[col] =                                         \
                edge[col] + (t->adds ? ((T *)c)[col] : 0);                                                             \
    }                                                                                                                  \
    BAND_LOOPS(name, T, add_product)                                                                                   \
    static void name##_many(const band *t)                                                                             \
    {                                                                                                                  \
        name##_band(t, ROWS);                                                                                          \
    }                                                                                                                  \
    static void name##_four(const band *t)                                                                             \
    {                                                                                                                  \
        if (ROWS > 4)                                                                                                  \
            name##_band(t, 4);                                                                                         \
        else                                                                                                           \
            name##_many(t);                                                                                            \
    }                                                                                                                  \
    static void name##_two(const band *t)                                                                              \
    {                                                                                                                  \
        if (!NDE_IS_FALLBACK)                                                                                          \
            name##_band(t, 2);                                                                                         \
    }                                                                                                                  \
    static void name##_one(const band *t)                                                                              \
    {                                                                                                                  \
        name##_band(t, 1);                                                                                             \
    }                                                                                                                  \
    static void name(const nde_panel *c, const nde_panel *a, const nde_panel *b, int64_t m, int64_t n, int64_t k,      \
                     nde_space space)                                                                                  \
    {                                                                                                                  \
        static const kernel loops = {sizeof(T), ROWS, {name##_one, name##_two, name##_four, name##_many}};             \
        multiply(&loops, c, a, b, m, n, k, space);                                                                     \
    }

typedef struct kernel {
    int64_t size, rows;
    band_loop bands[4]; /* of 1, 2, 4 and `rows` rows */
} kernel;

static void pack_strips(char *packed, nde_panel b, int64_t depth, int64_t cols, int64_t size)
{
    const int64_t width = STRIP_BYTES / size, whole = b.col_stride == 1 ? cols / width : 0;
    for (int64_t p = 0; p < depth && whole; p++)
        for (int64_t strip = 0; strip < whole; strip++) {
            const char *from = b.data + p * b.row_stride * size + strip * STRIP_BYTES;
            nde_fetch(from, 4 * b.row_stride * size);
            memcpy(packed + (strip * depth + p) * STRIP_BYTES, from, STRIP_BYTES);
        }
    for (int64_t col = whole * width; col < cols; col += width) {
        char *strip = packed + col * depth * size;
        if (cols - col < width)
            memset(strip, 0, (size_t)(depth * STRIP_BYTES));
        NDE_FOR_THIS_ISA(nde_move_loops)
            .copy[size](&(nde_panel){strip, width, 1},
                        &(nde_panel){b.data + col * b.col_stride * size, b.row_stride, b.col_stride}, depth,
                        nde_lesser(width, cols - col));
    }
}

/* A matrix that is stored by columns would take a cache line for each step. */
NDE_INLINE void turn_rows(char *turned, band *t, int64_t size)
{
    for (int64_t p = 0; p < t->depth; p++) {
        const char *from = t->a + p * t->a_depth_stride;
        nde_fetch(from, 2 * TURNED_ROWS * size);
        memcpy(turned + p * TURNED_ROWS * size, from, (size_t)(TURNED_ROWS * size));
    }
    t->a = turned;
    t->a_depth_stride = TURNED_ROWS * size;
}

static void run_bands(const kernel *loops, const band *first, int64_t m, bool is_packed)
{
    _Alignas(NDE_CACHE_LINE) char turned[DEPTH * TURNED_ROWS * sizeof(nde_scalar)];
    const bool turns = first->a_row_stride == loops->size && first->cols * loops->size > 2 * STRIP_BYTES;
    const bool fetches = first->a_depth_stride == loops->size && m > 4 * MOST_ROWS && first->depth > DEPTH / 2;
    band t = *first;
    for (int64_t row = 0, rows; row < m; row += rows) {
        const int64_t left = m - row;
        const int choice = left >= loops->rows && left != 8 ? 3 : left >= 4 ? 2 : left >= 2 && !NDE_IS_FALLBACK;
        rows = choice == 3 ? loops->rows : 1 << choice;
        t.c = first->c + row * t.c_stride;
        t.a = first->a + row * t.a_row_stride;
        t.a_depth_stride = first->a_depth_stride;
        t.may_spill = is_packed && !t.adds && (left - rows) * t.c_stride >= STRIP_BYTES;
        if (turns && left >= TURNED_ROWS && loops->size == 4)
            turn_rows(turned, &t, 4);
        else if (turns && left >= TURNED_ROWS)
            turn_rows(turned, &t, 8);
        for (int64_t next = rows; fetches && next < 2 * rows; next++)
            for (int64_t at = 0; at < t.depth * loops->size; at += NDE_CACHE_LINE)
                nde_fetch(t.a, next * t.a_row_stride + at);
        loops->bands[choice](&t);
    }
}

static void multiply(const kernel *loops, const nde_panel *c, const nde_panel *a, const nde_panel *b, int64_t m,
                     int64_t n, int64_t k, nde_space space)
{
    const int64_t size = loops->size, width = STRIP_BYTES >> __builtin_ctzll((uint64_t)size);
    const int64_t depth = k <= DEPTH ? k : nde_pieces(k, nde_pieces(k, DEPTH));
    /* Packing does not pay for what fits the first-level cache as it is. */
    const bool in_place = b->col_stride == 1 && n % (width / 2) == 0 &&
                          k * nde_magnitude(b->row_stride) * size <= NDE_LEAST_PRODUCT_SPACE;
    const int64_t fit = in_place || n <= width ? n : space.bytes / (depth * STRIP_BYTES) * width;
    const int64_t at_once = n <= fit ? n : nde_round_up(nde_pieces(n, nde_pieces(n, fit)), width);
    for (int64_t col = 0; col < n; col += at_once) {
        for (int64_t p = 0; p < k; p += depth) {
            const nde_panel block = {b->data + (p * b->row_stride + col * b->col_stride) * size, b->row_stride,
                                     b->col_stride};
            band first = {.c = c->data + col * size,
                          .a = a->data + p * a->col_stride * size,
                          .b = in_place ? block.data : space.data,
                          .c_stride = c->row_stride * size,
                          .a_row_stride = a->row_stride * size,
                          .a_depth_stride = a->col_stride * size,
                          .b_depth_stride = in_place ? b->row_stride * size : STRIP_BYTES,
                          .depth = nde_lesser(depth, k - p),
                          .cols = nde_lesser(at_once, n - col),
                          .adds = p > 0};
            first.b_strip_stride = (in_place ? 1 : first.depth) * STRIP_BYTES;
            if (!in_place)
                pack_strips(space.data, block, first.depth, first.cols, size);
            run_bands(loops, &first, m, n <= width && c->row_stride == n);
        }
    }
}

#define ADD_INTEGERS(sum, a, b) ((sum) += (a) * (b))
#define ADD_FLOAT32(sum, a, b) NDE_ADD_PRODUCT("ps", sum, a, b)
#define ADD_FLOAT64(sum, a, b) NDE_ADD_PRODUCT("pd", sum, a, b)

PRODUCT(product_32, uint32_t, ADD_INTEGERS, 4)
PRODUCT(product_64, uint64_t, ADD_INTEGERS, 4)
PRODUCT(product_float32, float, ADD_FLOAT32, FLOAT_ROWS)
PRODUCT(product_float64, double, ADD_FLOAT64, FLOAT_ROWS)

const nde_product_loops NDE_FOR_THIS_ISA(nde_product_loops) = {{
                                                                   [NDE_INT32] = product_32,
                                                                   [NDE_UINT32] = product_32,
                                                                   [NDE_INT64] = product_64,
                                                                   [NDE_UINT64] = product_64,
                                                                   [NDE_FLOAT32] = product_float32,
                                                                   [NDE_FLOAT64] = product_float64,
                                                               },
                                                               {tiny_f32, tiny_f64},
                                                               {weighted_rows_f32, weighted_rows_f64}};
