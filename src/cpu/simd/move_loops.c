/* Copies between strided panels: how tiles are loaded and stored. Each function takes the element size,
 * and is inlined where that is a constant. */
#include "base/integers.h"
#include "cpu/simd/transpose.h"

#include <string.h>

/* Below this many columns, a loop along a row is mostly overhead. */
enum { SHORT_ROW = 8, SHORT_ROW_BYTES = 512 };

typedef char vector_bytes __attribute__((vector_size(NDE_VECTOR_BYTES), aligned(1), may_alias));

NDE_INLINE void copy_line(char *restrict to, int64_t to_stride, const char *restrict from, int64_t from_stride,
                          int64_t count, int64_t size)
{
#pragma GCC unroll 4
    for (int64_t i = 0; i < count; i++)
        memcpy(to + i * to_stride * size, from + i * from_stride * size, (size_t)size);
}

/* Every second element of 4 or 8 bytes. The second load starts one early, so as to end with the last that is needed;
 * the compiler instead leaves a whole vector's worth to a scalar loop. False if the line does not suit. */
NDE_INLINE bool gather_evens(NDE_UNUSED char *to, NDE_UNUSED const char *from, NDE_UNUSED int64_t count,
                             NDE_UNUSED int64_t size)
{
#ifdef __AVX2__
    const int64_t bytes = count * size;
    if (size < 4 || bytes < NDE_VECTOR_BYTES)
        return false;
    for (int64_t next = 0; next < bytes; next += NDE_VECTOR_BYTES) {
        const int64_t at = nde_lesser(next, bytes - NDE_VECTOR_BYTES);
        const __m256 early = _mm256_loadu_ps((const float *)(from + 2 * at));
        const __m256 late = _mm256_loadu_ps((const float *)(from + 2 * at + NDE_VECTOR_BYTES - size));
        const __m256 mixed = size == 4 ? _mm256_shuffle_ps(early, late, 0xd8) : _mm256_blend_ps(early, late, 0xcc);
        _mm256_storeu_pd((double *)(to + at), _mm256_permute4x64_pd(_mm256_castps_pd(mixed), 0xd8));
    }
    return true;
#else
    return false;
#endif
}

/* With a constant stride, the compiler loads whole vectors and shuffles them. */
NDE_INLINE void gather_line(char *restrict to, const char *restrict from, int64_t stride, int64_t count, int64_t size)
{
    if (stride == 2 && gather_evens(to, from, count, size))
        return;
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

NDE_INLINE void copy_by_rows(nde_panel to, nde_panel from, int64_t rows, int64_t cols, int64_t size, nde_pack_loop pack)
{
    for (int64_t row = 0; row < rows; row++) {
        char *line = element(&to, row, 0, size);
        if (to.col_stride == 1)
            pack(line, element(&from, row, 0, size), from.col_stride, cols);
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
/* Transposes a square of one vector's width. The loads do the exchange between 128-bit halves. */
NDE_INLINE void transpose_square(char *to, int64_t to_step, const char *from, int64_t from_step, int64_t size)
{
    for (int64_t half = 0; half < 2; half++, from += 16, to += 16 / size * to_step) {
        __m256 columns[4];
        load_turned(columns, from, from_step, size);
        for (int64_t i = 0; i < 16 / size; i++)
            _mm256_storeu_ps((float *)(to + i * to_step), columns[i]);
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

/* Packed rows of at least a vector, for which a call of memcpy each would cost more than the copy. */
NDE_INLINE void copy_short_rows(nde_panel to, nde_panel from, int64_t rows, int64_t bytes, int64_t size)
{
    for (int64_t row = 0; row < rows; row++, to.data += to.row_stride * size, from.data += from.row_stride * size) {
        NDE_ROLLED for (int64_t at = 0; at < bytes - NDE_VECTOR_BYTES; at += NDE_VECTOR_BYTES)
        {
            *(vector_bytes *)(to.data + at) = *(const vector_bytes *)(from.data + at);
            __asm__(""); /* or the compiler makes it a call again */
        }
        memcpy(to.data + bytes - NDE_VECTOR_BYTES, from.data + bytes - NDE_VECTOR_BYTES, NDE_VECTOR_BYTES);
    }
}

NDE_INLINE nde_panel flipped(nde_panel panel)
{
    return (nde_panel){panel.data, panel.col_stride, panel.row_stride};
}

NDE_INLINE void copy_panel(nde_panel to, nde_panel from, int64_t rows, int64_t cols, int64_t size, nde_pack_loop pack)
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
    } else if (to.col_stride == 1 && from.col_stride == 1 && cols * size >= NDE_VECTOR_BYTES &&
               cols * size <= SHORT_ROW_BYTES) {
        copy_short_rows(to, from, rows, cols * size, size);
        return;
    }
    bool flip = cols < SHORT_ROW && rows > cols;
    copy_by_rows(flip ? flipped(to) : to, flip ? flipped(from) : from, flip ? cols : rows, flip ? rows : cols, size,
                 pack);
}

NDE_INLINE void interleave_lines(char *restrict to, const char *const *from, int n_lines, int64_t count, int64_t size)
{
    const char *lines[NDE_MOST_INTERLEAVED];
    for (int line = 0; line < n_lines; line++)
        lines[line] = from[line];
    NDE_ROLLED for (int64_t i = 0; i < count; i++) _Pragma("GCC unroll 4") for (int line = 0; line < n_lines; line++)
        memcpy(to + (i * n_lines + line) * size, lines[line] + i * size, (size_t)size);
}

#define COPY_LOOP(size)                                                                                                \
    static void interleave_##size(void *restrict to, const char *const *from, int n_lines, int64_t count)              \
    {                                                                                                                  \
        if (n_lines == 2)                                                                                              \
            interleave_lines(to, from, 2, count, size);                                                                \
        else if (n_lines == 3)                                                                                         \
            interleave_lines(to, from, 3, count, size);                                                                \
        else                                                                                                           \
            interleave_lines(to, from, 4, count, size);                                                                \
    }                                                                                                                  \
    __attribute__((noinline)) static void pack_##size(void *to, const void *from, int64_t stride, int64_t count)       \
    {                                                                                                                  \
        gather_line(to, from, stride, count, size);                                                                    \
    }                                                                                                                  \
    static void copy_##size(const nde_panel *to, const nde_panel *from, int64_t rows, int64_t cols)                    \
    {                                                                                                                  \
        copy_panel(*to, *from, rows, cols, size, pack_##size);                                                         \
    }

COPY_LOOP(1)
COPY_LOOP(2)
COPY_LOOP(4)
COPY_LOOP(8)

/* An element of 16 bytes fills a vector by itself, and so needs none of those special cases. */
static void pack_16(void *to, const void *from, int64_t stride, int64_t count)
{
    copy_line(to, 1, from, stride, count, 16);
}

static void copy_16(const nde_panel *to, const nde_panel *from, int64_t rows, int64_t cols)
{
    if (rows == 1 && to->col_stride == 1 && from->col_stride == 1)
        memcpy(to->data, from->data, (size_t)cols * 16);
    else
        copy_by_rows(*to, *from, rows, cols, 16, pack_16);
}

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
    for (uint64_t i = 0; i < (uint64_t)bytes / NDE_VECTOR_BYTES; i += 2) {
        _mm256_stream_si256((__m256i *)to + i, _mm256_loadu_si256((const __m256i *)from + i));
        _mm256_stream_si256((__m256i *)to + i + 1, _mm256_loadu_si256((const __m256i *)from + i + 1));
    }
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
    .copy = {[1] = copy_1, [2] = copy_2, [4] = copy_4, [8] = copy_8, [16] = copy_16},
    .pack = {[1] = pack_1, [2] = pack_2, [4] = pack_4, [8] = pack_8, [16] = pack_16},
    .interleave = {[1] = interleave_1, [2] = interleave_2, [4] = interleave_4, [8] = interleave_8},
    .count = count_offsets,
    .stream = stream,
    .fence = fence,
};
