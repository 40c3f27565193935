#include "support/reference_setups.h"

#include "support/engines.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const char *const isa_names[N_ISAS] = {"baseline", "avx2"};
const char *const layout_names[N_LAYOUTS] = {"row-major", "column-major", "last two swapped",
                                             "reversed",  "every second", "padded rows"};

int engine_kinds(void)
{
    return test_device() == NDE_CPU ? BASELINE_ISA_ENGINE + 1 : BASELINE_ISA_ENGINE;
}

const char *engine_kind_name(int kind)
{
    static const char *const names[] = {"default engine", "synchronous engine", "tiny grain", "baseline loops"};
    return names[kind];
}

nde_scope *open_scope_of_kind(int kind)
{
    if (kind == DEFAULT_ENGINE)
        return open_scope(NULL);
    nde_engine_config config = NDE_ENGINE_CONFIG_INIT;
    config.synchronous = kind == SYNCHRONOUS_ENGINE;
    if (kind == TINY_GRAIN_ENGINE) {
        config.grain = 5;
        config.threads = 3;
    }
    if (kind == BASELINE_ISA_ENGINE)
        config.isa = "baseline";
    return open_scope_with(&config);
}

bool skips_dtype(nde_dtype dtype, int turn)
{
    return getenv("NDE_TEST_STAND_IN") && dtype != NDE_FLOAT32 && (dtype + turn) % 4 != 0;
}

nde_scope *open_scope_on_isa(const char *isa)
{
    const char *forced = getenv("NDE_ISA");
    bool overridden = forced && *forced && strcmp(forced, isa) != 0;
    if (overridden || (strcmp(isa, "avx2") == 0 && !processor_has_avx2())) {
        fprintf(stderr, "skipped %s: %s\n", isa, overridden ? "NDE_ISA forces another" : "the processor lacks it");
        return NULL;
    }
    nde_engine_config config = NDE_ENGINE_CONFIG_INIT;
    config.isa = isa;
    return open_scope_with(&config);
}

/* Not zeros, which a sum that strayed into the gaps would hide. */
static nde_array *filler(nde_scope *s, nde_dtype dtype, const int64_t *shape, int32_t ndim)
{
    return nde_full(s, nde_float(s, 77), dtype, shape, ndim);
}

/* Stores the axes from `first` on in reverse order. */
static nde_array *transposed_like(nde_scope *s, nde_array *x, int32_t first)
{
    int32_t ndim = nde_ndim(x);
    int64_t axes[NDE_MAX_NDIM], shape[NDE_MAX_NDIM];
    for (int32_t axis = 0; axis < ndim; axis++) {
        axes[axis] = axis < first ? axis : ndim - 1 - (axis - first);
        shape[axis] = nde_shape(x)[axes[axis]];
    }
    return nde_permute_dims(s, filler(s, nde_dtype_of(x), shape, ndim), axes, ndim);
}

static nde_array *reversed_like(nde_scope *s, nde_array *x)
{
    nde_array *view = filler(s, nde_dtype_of(x), nde_shape(x), nde_ndim(x));
    for (int32_t axis = 0; axis < nde_ndim(x); axis++)
        view = nde_slice(s, view, axis, NDE_NONE, NDE_NONE, -1);
    return view;
}

static nde_array *spaced_like(nde_scope *s, nde_array *x, int64_t step)
{
    int32_t ndim = nde_ndim(x);
    int64_t shape[NDE_MAX_NDIM];
    memcpy(shape, nde_shape(x), (size_t)ndim * sizeof shape[0]);
    shape[ndim - 1] = 1 + shape[ndim - 1] * step + 2;
    return nde_slice(s, filler(s, nde_dtype_of(x), shape, ndim), -1, 1, -2, step);
}

nde_array *with_layout(nde_scope *s, nde_array *x, int layout)
{
    int32_t ndim = nde_ndim(x);
    if (layout == ROW_MAJOR || ndim < 1)
        return nde_copy(s, x);

    nde_array *view;
    if (layout == COLUMN_MAJOR || layout == LAST_TWO_SWAPPED)
        view = transposed_like(s, x, layout == LAST_TWO_SWAPPED && ndim > 2 ? ndim - 2 : 0);
    else if (layout == REVERSED)
        view = reversed_like(s, x);
    else
        view = spaced_like(s, x, layout == EVERY_SECOND ? 2 : 1);
    nde_assign(s, view, x);
    return view;
}
