/* The headers that kernels include, built into the library as strings. The build leaves them in NDE_EMBEDDED. */
#include "cuda/jit/source.h"

/* clang-format off */
#define FOR_HEADERS(X)                        \
    X(portable, "backend/portable.h")          \
    X(casts, "backend/casts.h")                \
    X(random, "backend/random.h")              \
    X(exponential, "backend/exponential.h")    \
    X(gelu, "backend/gelu.h")                  \
    X(scalar, "backend/scalar.h")              \
    X(geometry, "cuda/jit/geometry.h")    \
    X(grid, "cuda/jit/grid.cuh")          \
    X(map, "cuda/kernels/map.cuh")            \
    X(reduce, "cuda/kernels/reduce.cuh")      \
    X(normalize, "cuda/kernels/normalize.cuh") \
    X(gather, "cuda/kernels/gather.cuh")      \
    X(product, "cuda/kernels/product.cuh")    \
    X(scatter, "cuda/kernels/scatter.cuh")    \
    X(scan, "cuda/kernels/scan.cuh")          \
    X(ordering, "cuda/kernels/ordering.cuh")  \
    X(sort, "cuda/kernels/sort.cuh")          \
    X(search, "cuda/kernels/search.cuh")      \
    X(sparse, "cuda/kernels/sparse.cuh")

#define EMBED(name, path)                                                                    \
    __asm__(".pushsection .rodata\n"                                                         \
            ".globl nde_text_of_" #name "\n.hidden nde_text_of_" #name "\n"                  \
            "nde_text_of_" #name ": .incbin \"" NDE_EMBEDDED "/" path "\"\n.byte 0\n.popsection");        \
    extern const char nde_text_of_##name[] __attribute__((visibility("hidden")));
FOR_HEADERS(EMBED)

#define PATH(name, path) path,
#define TEXT(name, path) nde_text_of_##name,
const char *const nde_kernel_header_names[] = {FOR_HEADERS(PATH)};
const char *const nde_kernel_headers[] = {FOR_HEADERS(TEXT)};
/* clang-format on */
