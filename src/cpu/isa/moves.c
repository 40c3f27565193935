/* Copies between strided panels: how tiles are loaded and stored. Each function takes the element size,
 * and is inlined where that is a constant. */
#include "base/integers.h"
#include "cpu/isa/isa.h"

#include <string.h>

/* Below this many columns, a loop along a row is mostly overhead. */
enum { SHORT_ROW = 8 };

NDE_INLINE void copy_line(char *restrict to, int64_t to_stride, const char *restrict from, int64_t from_stride,
                          int64_t count, int64_t size)
{
#pragma GCC unroll 4
    for (int64_t i = 0; i < count; i++)
        memcpy(to + i * to_stride * size, from + i * from_stride * size, (size_t)size);
}

/* With a constant stride, the compiler loads whole vectors and shuffles them. */
NDE_INLINE void gather_line(char *restrict to, const char *restrict from, int64_t stride, int64_t count, int64_t size)
{
    if (stride == 0)
        copy_line(to, 1, from, 0, count, size);
    else if (stride == 1)
        memcpy(to, from, (size_t)(count * size));
    else if (stride == -1)
        copy_line(to, 1, from, -1, count, size);
    else if (stride == 2)
        copy_line(to, 1, from, 2, count, size);
    else if (stride == 3)
        copy_line(to, 1, from, 3, count, size);
    else if (stride == 4)
        copy_line(to, 1, from, 4, count, size);
    else
        copy_line(to, 1, from, stride, count, size);
}

NDE_INLINE char *element(const nde_panel *panel, int64_t row, int64_t col, int64_t size)
{
    return panel->data + (row * panel->row_stride + col * panel->col_stride) * size;
}

NDE_INLINE void copy_by_rows(nde_panel to, nde_panel from, int64_t rows, int64_t cols, int64_t size)
{
    for (int64_t row = 0; row < rows; row++) {
        char *line = element(&to, row, 0, size);
        if (to.col_stride == 1)
            gather_line(line, element(&from, row, 0, size), from.col_stride, cols, size);
        else
            copy_line(line, to.col_stride, element(&from, row, 0, size), from.col_stride, cols, size);
    }
}

/* Fills packed rows with one value each, a whole vector at a time: the next row overwrites the excess.
 * Returns how many rows that was safe for. */
NDE_INLINE int64_t spread_short_rows(nde_panel to, nde_panel from, int64_t rows, int64_t cols, int64_t size)
{
    int64_t safe = nde_larger(rows - nde_pieces(NDE_VECTOR_BYTES / size, cols), 0);
    for (int64_t row = 0; row < safe; row++) {
        char *line = to.data + row * cols * size;
        const char *value = from.data + row * from.row_stride * size;
#ifdef __AVX2__
        uint64_t bits = 0;
        memcpy(&bits, value, (size_t)size);
        _mm256_storeu_si256((__m256i *)line, size == 1   ? _mm256_set1_epi8((char)bits)
                                             : size == 2 ? _mm256_set1_epi16((short)bits)
                                             : size == 4 ? _mm256_set1_epi32((int)bits)
                                                         : _mm256_set1_epi64x((long long)bits));
#else
        copy_line(line, 1, value, 0, NDE_VECTOR_BYTES / size, size);
#endif
    }
    return safe;
}

#ifdef __AVX2__
NDE_INLINE __m256 load_halves(const char *low, const char *high)
{
    return _mm256_insertf128_ps(_mm256_castps128_ps256(_mm_loadu_ps((const float *)low)),
                                _mm_loadu_ps((const float *)high), 1);
}

/* Transposes a square of one vector's width. The loads do the exchange between 128-bit halves. */
NDE_INLINE void transpose_square(char *to, int64_t to_step, const char *from, int64_t from_step, int64_t size)
{
    for (int64_t half = 0; half < 2; half++, from += 16, to += 16 / size * to_step) {
        if (size == 8) {
            __m256d a = _mm256_castps_pd(load_halves(from, from + 2 * from_step));
            __m256d b = _mm256_castps_pd(load_halves(from + from_step, from + 3 * from_step));
            _mm256_storeu_pd((double *)to, _mm256_unpacklo_pd(a, b));
            _mm256_storeu_pd((double *)(to + to_step), _mm256_unpackhi_pd(a, b));
            continue;
        }
        __m256 in[4];
        for (int64_t i = 0; i < 4; i++)
            in[i] = load_halves(from + i * from_step, from + (i + 4) * from_step);
        __m256 low01 = _mm256_unpacklo_ps(in[0], in[1]), high01 = _mm256_unpackhi_ps(in[0], in[1]);
        __m256 low23 = _mm256_unpacklo_ps(in[2], in[3]), high23 = _mm256_unpackhi_ps(in[2], in[3]);
        _mm256_storeu_ps((float *)to, _mm256_shuffle_ps(low01, low23, 0x44));
        _mm256_storeu_ps((float *)(to + to_step), _mm256_shuffle_ps(low01, low23, 0xee));
        _mm256_storeu_ps((float *)(to + 2 * to_step), _mm256_shuffle_ps(high01, high23, 0x44));
        _mm256_storeu_ps((float *)(to + 3 * to_step), _mm256_shuffle_ps(high01, high23, 0xee));
    }
}
#endif

NDE_INLINE int64_t square_side(int64_t size)
{
    return size == 8 ? 4 : 8;
}

/* Down the source's contiguous axis first, so that each of its cache lines is used up at once.
 * The last square of each axis moves back to overlap the one before. */
NDE_INLINE void transpose(nde_panel to, nde_panel from, int64_t rows, int64_t cols, int64_t size)
{
    enum { FAR_APART = 4000 };
    const int64_t side = square_side(size);
    const bool fetches = nde_magnitude(from.col_stride) * size >= FAR_APART;
    for (int64_t next_col = 0; next_col < cols; next_col += side) {
        /* The runs are too short for the processor to fetch ahead by itself. */
        for (int64_t ahead = next_col + 2 * side; fetches && ahead < nde_lesser(next_col + 3 * side, cols); ahead++)
            for (int64_t at = 0; at < rows * size + NDE_CACHE_LINE; at += NDE_CACHE_LINE)
                nde_fetch(from.data, ahead * from.col_stride * size + nde_lesser(at, rows * size - 1));
        for (int64_t next_row = 0; next_row < rows; next_row += side) {
            int64_t row = nde_lesser(next_row, rows - side), col = nde_lesser(next_col, cols - side);
            char *square = to.data + (row * to.row_stride + col) * size;
            const char *source = from.data + (col * from.col_stride + row) * size;
#ifdef __AVX2__
            if (size >= 4) {
                transpose_square(square, to.row_stride * size, source, from.col_stride * size, size);
                continue;
            }
#endif
            for (int64_t i = 0; i < side; i++)
                copy_line(square + i * to.row_stride * size, 1, source + i * size, from.col_stride, side, size);
        }
    }
}

NDE_INLINE nde_panel flipped(nde_panel panel)
{
    return (nde_panel){panel.data, panel.col_stride, panel.row_stride};
}

NDE_INLINE void copy_panel(nde_panel to, nde_panel from, int64_t rows, int64_t cols, int64_t size)
{
    if (to.row_stride == cols * to.col_stride && from.row_stride == cols * from.col_stride) {
        cols *= rows;
        rows = 1;
    } else if (to.col_stride == 1 && from.col_stride == 0 && to.row_stride == cols && cols * size <= NDE_VECTOR_BYTES) {
        int64_t done = spread_short_rows(to, from, rows, cols, size);
        to.data = element(&to, done, 0, size);
        from.data = element(&from, done, 0, size);
        rows -= done;
    } else if (to.col_stride == 1 && from.row_stride == 1 && nde_magnitude(from.col_stride) > 1 &&
               nde_lesser(rows, cols) >= square_side(size)) {
        transpose(to, from, rows, cols, size);
        return;
    }
    bool flip = cols < SHORT_ROW && rows > cols;
    copy_by_rows(flip ? flipped(to) : to, flip ? flipped(from) : from, flip ? cols : rows, flip ? rows : cols, size);
}

#define COPY_LOOP(size)                                                                                                \
    static void copy_##size(const nde_panel *to, const nde_panel *from, int64_t rows, int64_t cols)                    \
    {                                                                                                                  \
        copy_panel(*to, *from, rows, cols, size);                                                                      \
    }

COPY_LOOP(1)
COPY_LOOP(2)
COPY_LOOP(4)
COPY_LOOP(8)

static void count_offsets(int64_t *to, int64_t first, const nde_panel *from, int64_t rows, int64_t cols)
{
    const nde_panel steps = *from;
    for (int64_t row = 0; row < rows; row++, to += cols)
        for (int64_t col = 0, offset = first + row * steps.row_stride; col < cols; col++, offset += steps.col_stride)
            to[col] = offset;
}

static void stream(void *to, const void *from, int64_t bytes)
{
#if defined(__AVX2__)
    for (int64_t i = 0; i < bytes / NDE_VECTOR_BYTES; i++)
        _mm256_stream_si256((__m256i *)to + i, _mm256_loadu_si256((const __m256i *)from + i));
#elif defined(__x86_64__)
    for (int64_t i = 0; i < bytes / NDE_VECTOR_BYTES; i++)
        _mm_stream_si128((__m128i *)to + i, _mm_loadu_si128((const __m128i *)from + i));
#else
    memcpy(to, from, (size_t)bytes);
#endif
}

static void fence(void)
{
#ifdef __x86_64__
    _mm_sfence();
#endif
}

const nde_move_loops NDE_FOR_THIS_ISA(nde_move_loops) = {
    .copy = {[1] = copy_1, [2] = copy_2, [4] = copy_4, [8] = copy_8},
    .count = count_offsets,
    .stream = stream,
    .fence = fence,
};
