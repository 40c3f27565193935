#include "cuda/jit/source.h"

#include "cuda/jit/program_source.h"

#include <stdio.h>

static const struct {
    const char *header, *kernels[NDE_MAX_KERNELS];
    bool is_flat; /* takes the numbers that are named after its header, and no panels */
} families[NDE_N_PRIMITIVES] = {
    [NDE_MAP] = {"map", {"map"}, false},
    [NDE_REDUCE] = {"reduce", {"reduce_along", "reduce_across", "reduce_partials"}, false},
    [NDE_GATHER] = {"gather", {"gather"}, false},
    [NDE_MATMUL] = {"product", {"product"}, false},
    [NDE_SCATTER] = {"scatter", {"scatter_check", "scatter_elements", "scatter_long_runs"}, false},
    [NDE_SCAN] = {"scan", {"scan_totals", "scan_chunks"}, true},
    [NDE_SORT] = {"sort", {"sort_tiles", "sort_merge"}, true},
    [NDE_SEARCH] = {"search", {"search"}, true},
    [NDE_NORMALIZING_MAP] = {"normalize", {"normalize"}, false},
    [NDE_SPREAD] = {"reduce", {"reduce_along", "reduce_across", "reduce_partials"}, false},
    [NDE_SPARSE_MATMUL] = {"sparse", {"sparse_product"}, true},
};

const char *nde_kernel_name(nde_primitive primitive, int kernel)
{
    return kernel < NDE_MAX_KERNELS ? families[primitive].kernels[kernel] : NULL;
}

/* For argmin and argmax, `combine` says whether its first argument is the better. */
static void write_fold(nde_text *text, const nde_key *key, const char *name)
{
    static const char *const combines[NDE_N_REDUCTIONS] = {
        [NDE_SUM] = "add",     [NDE_PROD] = "multiply",        [NDE_MIN] = "minimum",
        [NDE_MAX] = "maximum", [NDE_ARGMIN] = "beats_minimum", [NDE_ARGMAX] = "beats_maximum"};
    nde_dtype wide = nde_key_wide_dtype(key);
    const char *compute = nde_spellings[wide].compute;
    bool finds_position = nde_reduction_finds_position(key->reduction);
    nde_text_add(text, "    typedef %s wide;\n    typedef %s<%s> accumulator;\n", nde_spellings[wide].type,
                 key->primitive == NDE_SPREAD ? "spread"
                 : finds_position             ? "candidate"
                                              : "total",
                 name);
    nde_text_add(text, "    static NDE_METHOD %s combine(wide a, wide b) { return nde_%s_%s(a, b); }\n",
                 finds_position ? "bool" : "wide", combines[key->reduction], compute);
    if (!finds_position)
        nde_text_add(text, "    static NDE_METHOD out_type finish(wide a) { return nde_%s_from_%s(settled(a)); }\n",
                     nde_spellings[key->out_dtype].name, compute);
}

static void write_combination(nde_text *text, const nde_key *key)
{
    const char *compute = nde_spellings[key->out_dtype].compute;
    nde_text_add(text, "    enum { REPLACES = %d, ADDS = %d, IN_ANY_ORDER = %d };\n", key->combination == NDE_REPLACE,
                 key->combination == NDE_ADD_TO, nde_key_scatters_in_any_order(key));
    nde_text_add(
        text, "    static NDE_METHOD out_type combine(out_type a, out_type b) { return (out_type)nde_%s_%s(a, b); }\n",
        key->combination == NDE_ADD_TO ? "add" : "maximum", compute);
}

void nde_write_source(nde_text *text, const nde_key *key, const char *name)
{
    const char *header = families[key->primitive].header;
    nde_text_add(text,
                 "#include \"backend/casts.h\"\n#include \"backend/scalar.h\"\n#include \"cuda/kernels/%s.cuh\"\n\n",
                 header);
    nde_text_add(text, "struct %s {\n    enum { VIEWS = %d, RANK = %d, CONSTANTS = %d, WIDTH = %d };\n", name,
                 nde_key_views(key), nde_key_rank(key), key->n_constants + 1, key->width);
    nde_text_add(text, "    typedef %s out_type;\n", nde_spellings[key->out_dtype].type);
    if (nde_has_program(key->primitive))
        nde_write_program(text, key);
    if (key->primitive == NDE_NORMALIZING_MAP)
        nde_text_add(text, "    enum { STANDARDIZES = %d, GIVES_LOGARITHM = %d };\n",
                     key->normalization == NDE_LAYER_NORM, key->normalization == NDE_LOG_SOFTMAX);
    if (nde_is_reduction(key->primitive))
        write_fold(text, key, name);
    if (key->primitive == NDE_SCATTER)
        write_combination(text, key);
    nde_text_add(text, "};\n");

    char parameter[64];
    if (families[key->primitive].is_flat)
        (void)snprintf(parameter, sizeof parameter, "nde_%s_numbers", header);
    else
        (void)snprintf(parameter, sizeof parameter, "arguments<%s>", name);
    /* Its blocks load, merge and store by turns, so a multiprocessor needs several to keep memory busy. */
    const char *least_blocks = key->primitive == NDE_NORMALIZING_MAP ? ", 3" : "";
    const char *kernel;
    for (int i = 0; (kernel = nde_kernel_name(key->primitive, i)); i++)
        nde_text_add(text,
                     "\nextern \"C\" __global__ void __launch_bounds__(NDE_BLOCK_THREADS%s) "
                     "%s_%s(const NDE_BY_ADDRESS %s args)\n{\n    %s<%s>(args);\n}\n",
                     least_blocks, name, kernel, parameter, kernel, name);
}
