#include "cpu/gemm/serial_blas.h"

#include <cblas.h>
#include <pthread.h>
#include <string.h>

/* c = alpha a @ b + beta c, all by columns. The serial routines read nothing of what follows the strides. */
typedef struct gemm_arguments {
    const void *a, *b;
    void *c, *unused;
    const void *alpha, *beta;
    long m, n, k, lda, ldb, ldc;
    long for_threads[8];
} gemm_arguments;

typedef int gemm_routine(gemm_arguments *arguments, long *row_range, long *col_range, void *packed_a, void *packed_b,
                         long thread);

/* The letters say whether a, and then b, is transposed. */
__attribute__((weak)) gemm_routine sgemm_nn, sgemm_nt, sgemm_tn, sgemm_tt, dgemm_nn, dgemm_nt, dgemm_tn, dgemm_tt;

static gemm_routine *const routines[] = {sgemm_nn, sgemm_nt, sgemm_tn, sgemm_tt,
                                         dgemm_nn, dgemm_nt, dgemm_tn, dgemm_tt};

/* How much OpenBLAS packs at a time depends on the processor, and it does not say. So it is given blocks, and space
 * for the whole of each, padded for its widest tile. It touches only what it needs. */
enum { LONGEST_SIDE = 2048, DEEPEST = 1024, PADDING = 64, ALIGNMENT = 4096 };

static bool is_usable;

static void look_for_routines(void)
{
    static const char series[] = "OpenBLAS 0.3.";
    is_usable = strncmp(openblas_get_config(), series, sizeof series - 1) == 0;
    for (size_t i = 0; i < sizeof routines / sizeof routines[0]; i++)
        is_usable = is_usable && routines[i];
}

bool nde_has_serial_blas(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, look_for_routines);
    return is_usable;
}

static int64_t packed_bytes(nde_dtype dtype, int64_t side, int64_t k)
{
    const int64_t items = (nde_lesser(side, LONGEST_SIDE) + PADDING) * (nde_lesser(k, DEEPEST) + PADDING);
    return nde_round_up(items * nde_itemsize(dtype), ALIGNMENT);
}

int64_t nde_serial_blas_bytes(nde_dtype dtype, int64_t m, int64_t n, int64_t k)
{
    return ALIGNMENT + packed_bytes(dtype, m, k) + packed_bytes(dtype, n, k);
}

static int64_t even_block(int64_t extent, int64_t most)
{
    return nde_round_up(nde_pieces(extent, nde_pieces(extent, most)), PADDING);
}

/* Our results are by rows, so OpenBLAS computes the transpose: b takes a's place, and n takes m's. */
void nde_serial_blas(const nde_matmul_plan *plan, const nde_panel *c, const nde_panel *a, const nde_panel *b, int64_t m,
                     int64_t n, int64_t k, char *space)
{
    static const float narrow[] = {0, 1};
    static const double wide[] = {0, 1};
    const nde_dtype dtype = plan->call->out.dtype;
    const bool is_wide = dtype == NDE_FLOAT64;
    const char *zero = is_wide ? (const char *)wide : (const char *)narrow, *one = zero + nde_itemsize(dtype);
    gemm_routine *routine = routines[4 * is_wide + 2 * plan->by_columns[NDE_RIGHT] + plan->by_columns[NDE_LEFT]];
    const int64_t size = nde_itemsize(dtype), rows = even_block(m, LONGEST_SIDE), cols = even_block(n, LONGEST_SIDE),
                  depth = even_block(k, DEEPEST);
    char *packed = space + -(uintptr_t)space % ALIGNMENT;
    for (int64_t row = 0; row < m; row += rows) {
        for (int64_t col = 0; col < n; col += cols) {
            for (int64_t p = 0; p < k; p += depth) {
                gemm_arguments arguments = {.a = b->data + (p * b->row_stride + col * b->col_stride) * size,
                                            .b = a->data + (row * a->row_stride + p * a->col_stride) * size,
                                            .c = c->data + (row * c->row_stride + col) * size,
                                            .alpha = one,
                                            .beta = p ? one : zero,
                                            .m = nde_lesser(cols, n - col),
                                            .n = nde_lesser(rows, m - row),
                                            .k = nde_lesser(depth, k - p),
                                            .lda = plan->leading[NDE_RIGHT],
                                            .ldb = plan->leading[NDE_LEFT],
                                            .ldc = plan->leading[NDE_OUT]};
                routine(&arguments, NULL, NULL, packed, packed + packed_bytes(dtype, n, k), 0);
            }
        }
    }
}
