/* The headers that all kernels share, built into the library as strings. */
#include "cuda/jit/source.h"

/* clang-format off */
#define FOR_HEADERS(X)                      \
    X(portable, "backend/portable.h")       \
    X(casts, "backend/casts.h")             \
    X(random, "backend/random.h")           \
    X(exponential, "backend/exponential.h") \
    X(gelu, "backend/gelu.h")               \
    X(scalar, "backend/scalar.h")           \
    X(geometry, "cuda/jit/geometry.h")      \
    X(grid, "cuda/jit/grid.cuh")

#define EMBED(name, path) NDE_EMBED(nde_text_of_##name, path);
FOR_HEADERS(EMBED)

#define PATH(name, path) path,
#define TEXT(name, path) nde_text_of_##name,
const char *const nde_kernel_header_names[] = {FOR_HEADERS(PATH)};
const char *const nde_kernel_headers[] = {FOR_HEADERS(TEXT)};
/* clang-format on */
