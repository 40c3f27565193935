/* `make lint` compiles this as C11 and as C++11, since a macro is checked only where it is used. */
#include <ndengine/ndengine.h>

#include <assert.h>

static_assert(NDE_DTYPE_OF((bool *)0) == NDE_BOOL, "bool");
static_assert(NDE_DTYPE_OF((int8_t *)0) == NDE_INT8, "int8_t");
static_assert(NDE_DTYPE_OF((uint64_t *)0) == NDE_UINT64, "uint64_t");
static_assert(NDE_DTYPE_OF((const double *)0) == NDE_FLOAT64, "const is ignored");

nde_status use_macros(nde_scope *s, int rows, const float *in, float *out);

nde_status use_macros(nde_scope *s, int rows, const float *in, float *out)
{
    nde_engine_config config = NDE_ENGINE_CONFIG_INIT;
    nde_get_engine_config(s, &config);

    nde_array *x = NDE_FROM_HOST(s, in, 6, NDE_SHAPE(rows, 3));
    NDE_WRITE(s, x, in, 6);
    x = nde_reshape(s, nde_slice(s, x, 0, NDE_NONE, NDE_NONE, -1), NDE_SHAPE(NDE_OPEN, -1));
    x = nde_add(s, nde_sum(s, x, NDE_AXES(0, -1), true), nde_ones(s, NDE_FLOAT32, NDE_SCALAR));
    nde_index items[] = {NDE_AT(0), NDE_RANGE(1, NDE_NONE, 2), NDE_WHOLE_AXIS, NDE_NEW_AXIS, NDE_ELLIPSIS, NDE_BY(x)};
    nde_getitem(s, x, items, 6);
    return NDE_READ(s, nde_max(s, x, NDE_ALL_AXES, false), out, 1);
}
