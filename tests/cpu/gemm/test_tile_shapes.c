/* The micro-kernel in the shapes of AVX-512 and NEON, on whatever vectors this machine has. */
#include "cpu/runtime/cpu.h"
#include "ndarray/context/context.h"
#include "ops/nn/trials.h"

#define CLIPPED(x, low, high)                                                                                          \
    ({                                                                                                                 \
        __typeof__(x) held = (x);                                                                                      \
        for (size_t lane = 0; lane < sizeof held / sizeof(float); lane++)                                              \
            held[lane] = nde_within(held[lane], &(nde_bounds){(low)[lane], (high)[lane], false});                      \
        held;                                                                                                          \
    })

#define TILE_VECTORS 4
#define TILE_ROWS 6

#define TILE_VECTOR_BYTES 64
#define TILE_NAME as_avx512
#define TILE_TYPE float
#define TILE_ADD_PRODUCT(sum, a, b) ((sum) += (a) * (b))
#define TILE_CLIP CLIPPED
#include "cpu/gemm/tile.h"

#undef TILE_VECTOR_BYTES
#define TILE_VECTOR_BYTES 16
#define TILE_NAME as_neon
#define TILE_TYPE float
#define TILE_ADD_PRODUCT(sum, a, b) ((sum) += (a) * (b))
#define TILE_CLIP CLIPPED
#include "cpu/gemm/tile.h" /* NOLINT(readability-duplicate-include) */

enum { ROWS = 13, COLS = 144, DEPTH = 5, STRIP = NDE_STRIP_BYTES / sizeof(float), UNTOUCHED = 1000 };

/* Small whole numbers, so that the sums are exact. */
static void fill(float *items, size_t bytes, uint64_t *state)
{
    for (size_t i = 0; i < bytes / sizeof(float); i++)
        items[i] = (float)(next_random(state) % 9) - 4;
}

START_TEST(every_edge_is_right)
{
    static float a[ROWS][DEPTH], b[COLS / STRIP][DEPTH][STRIP], c[ROWS][COLS], residual[ROWS][COLS], of_row[ROWS],
        of_col[COLS];
    uint64_t state = 16;
    fill(a[0], sizeof a, &state);
    fill(b[0][0], sizeof b, &state);
    fill(residual[0], sizeof residual, &state);
    fill(of_row, sizeof of_row, &state);
    fill(of_col, sizeof of_col, &state);
    for (int rows = 1; rows <= ROWS; rows++) {
        for (int cols = 1; cols <= COLS; cols++) {
            const bool adds = next_random(&state) % 2, has_epilogue = next_random(&state) % 2;
            for (int i = 0; i < ROWS * COLS; i++)
                c[i / COLS][i % COLS] = UNTOUCHED;
            (_i ? as_neon : as_avx512)(&(nde_block){
                (char *)c, (char *)a, (char *)b, sizeof c[0], sizeof a[0], sizeof(float), NDE_STRIP_BYTES, sizeof b[0],
                rows, DEPTH, cols, of_row, adds ? NULL : of_col, .residual = has_epilogue ? (char *)residual : NULL,
                .bounds = has_epilogue ? &(nde_bounds){-9, UNTOUCHED + 9, false} : NULL, .adds = adds});
            for (int i = 0; i < ROWS * COLS; i++) {
                const int row = i / COLS, col = i % COLS;
                float want = of_row[row] + (adds ? UNTOUCHED : of_col[col]);
                for (int p = 0; p < DEPTH; p++)
                    want += a[row][p] * b[col / STRIP][p][col % STRIP];
                want = has_epilogue ? fminf(fmaxf(want + residual[row][col], -9), UNTOUCHED + 9) : want;
                if (c[row][col] != (row < rows && col < cols ? want : UNTOUCHED))
                    ck_abort_msg("%d x %d: [%d, %d] is %g", rows, cols, row, col, c[row][col]);
            }
        }
    }
}
END_TEST

/* In the place of the library's own. */
const nde_block_loop nde_wide_blocks[NDE_N_DTYPES] = {[NDE_FLOAT32] = as_avx512};

START_TEST(layers_are_right_on_wide_tiles)
{
    nde_scope *s = open_setup(1);
    ((nde_cpu *)s->engine->cpu.backend)->has_wide_tiles = true;
    try_layer(s, _i, 512);
    close_scope(s);
}
END_TEST

void add_tests(TCase *tc)
{
    if (test_device() != NDE_CPU)
        return;
    tcase_add_loop_test(tc, every_edge_is_right, 0, 2);
    tcase_add_loop_test(tc, layers_are_right_on_wide_tiles, 0, N_LAYERS);
}
