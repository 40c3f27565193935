#include "cpu/linalg/product.h"

#include "cpu/gemm/gemm.h"

void nde_add_product(const nde_solver *solver, nde_panel c, nde_panel a, nde_panel b, int64_t m, int64_t n, int64_t k)
{
    /* It does for a small product, or if memory has run out. */
    _Alignas(NDE_CACHE_LINE) char one_strip[NDE_BLOCK_DEPTH * NDE_STRIP_BYTES];
    nde_cpu *cpu = (nde_cpu *)solver->cpu;
    const int64_t size = solver->size;
    const nde_block_loop loop = nde_block_loop_of(cpu, solver->is_double ? NDE_FLOAT64 : NDE_FLOAT32);
    char *scratch = m > 0 && k * n * size > (int64_t)sizeof one_strip ? nde_cpu_take_scratch(cpu) : NULL;
    char *strips = scratch ? scratch : one_strip;
    const int64_t bytes = scratch ? NDE_SCRATCH_BYTES : (int64_t)sizeof one_strip;
    for (int64_t p = 0; p < k && m > 0; p += NDE_BLOCK_DEPTH) {
        const int64_t depth = nde_lesser(NDE_BLOCK_DEPTH, k - p);
        const int64_t fit = bytes / (depth * NDE_STRIP_BYTES) * (NDE_STRIP_BYTES / size);
        for (int64_t col = 0; col < n; col += fit) {
            const nde_block block = {.c = c.data + col * size,
                                     .a = nde_panel_at(&a, 0, p, size).data,
                                     .b = strips,
                                     .c_stride = c.row_stride * size,
                                     .a_row_stride = a.row_stride * size,
                                     .a_depth_stride = a.col_stride * size,
                                     .b_depth_stride = NDE_STRIP_BYTES,
                                     .b_strip_stride = depth * NDE_STRIP_BYTES,
                                     .rows = m,
                                     .depth = depth,
                                     .cols = nde_lesser(fit, n - col),
                                     .adds = true,
                                     .fetches_rows = depth >= NDE_BLOCK_DEPTH / 2};
            nde_pack_matrix(cpu, strips, nde_panel_at(&b, p, col, size), depth, block.cols, size);
            loop(&block);
        }
    }
    nde_cpu_give_scratch(cpu, scratch);
}

int64_t nde_columns_a_part(const nde_solver *solver, int64_t cols)
{
    const int64_t strip = NDE_STRIP_BYTES / solver->size, most = NDE_SCRATCH_BYTES / NDE_BLOCK_DEPTH / solver->size;
    const int64_t parts = nde_round_up(nde_pieces(nde_larger(cols, 1), most), solver->threads);
    return nde_round_up(nde_pieces(nde_larger(cols, 1), parts), strip);
}

void nde_for_parts(const nde_solver *solver, int64_t count, void (*body)(void *context, int64_t i), void *context)
{
    if (solver->threads > 1)
        nde_cpu_each_in_order(solver->cpu, count, body, context);
    for (int64_t i = 0; solver->threads == 1 && i < count; i++)
        body(context, i);
}
