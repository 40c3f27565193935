#include "cuda/source.h"

#include <stdio.h>

#define SPELLING(constant, name, type, compute, unused) [constant] = {#name, #type, #compute},
static const struct {
    const char *name, *type, *compute;
} spellings[NDE_N_DTYPES] = {NDE_FOR_DTYPES(SPELLING, )};

#define STEP_NAME(constant, name, form, dtypes) [constant] = #name,
static const char *const step_names[NDE_N_STEP_KINDS] = {NDE_FOR_STEPS(STEP_NAME)};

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
    [NDE_SPARSE_MATMUL] = {"sparse", {"sparse_product"}, true},
};

const char *nde_kernel_name(nde_primitive primitive, int kernel)
{
    return kernel < NDE_MAX_KERNELS ? families[primitive].kernels[kernel] : NULL;
}

static void write_loads(nde_text *text, const nde_key *key)
{
    nde_text_add(text, "    struct inputs {\n");
    for (const nde_key_step *step = key->steps; step < key->steps + key->n_steps; step++)
        if (step->kind == NDE_STEP_LOAD)
            nde_text_add(text, "        pack<%s, WIDTH> view%d;\n", spellings[step->dtype].type, step->in[0] + 1);
    nde_text_add(text,
                 "    };\n    template <class Run> static NDE_METHOD void load(inputs &x, const Run &at)\n    {\n");
    for (int view = 1; view <= key->n_operands; view++)
        nde_text_add(text, "        at.load%s(x.view%d, %d);\n", key->is_counter[view - 1] ? "_counter" : "", view,
                     view);
    nde_text_add(text, "    }\n");
}

typedef struct expression {
    char text[48];
} expression;

static expression spell_input(const nde_key *key, uint8_t input, int *n_constants)
{
    expression e;
    if (input >= NDE_NEXT_CONSTANT)
        (void)snprintf(e.text, sizeof e.text, "from_word<%s>(constants[%d])", spellings[nde_key_dtype(key, input)].type,
                       (*n_constants)++);
    else
        (void)snprintf(e.text, sizeof e.text, "v%d", input);
    return e;
}

/* Whether its value is NaN just where its first input is, with a sign that follows from its inputs' bits. */
static bool keeps_sign_of_nan(const nde_key *key, const nde_key_step *step)
{
    return (step->kind == NDE_STEP_CAST || step->kind == NDE_STEP_NEGATIVE || step->kind == NDE_STEP_COPYSIGN) &&
           nde_is_float(step->dtype) && nde_is_float(nde_key_dtype(key, step->in[0]));
}

static void write_nan_case(nde_text *text, const nde_key_step *step, nde_dtype from, const expression *in)
{
    static const char *const nans[NDE_N_DTYPES] = {[NDE_FLOAT16] = "0x7e00",
                                                   [NDE_BFLOAT16] = "0x7fc0",
                                                   [NDE_FLOAT32] = "0x7fc00000",
                                                   [NDE_FLOAT64] = "0x7ff8000000000000"};
    nde_text_add(text, "isnan(nde_widen_%s(%s)) ? signed_nan<%s>(%s, %shas_sign(%s)) : ", spellings[from].name,
                 in[0].text, spellings[step->dtype].type, nans[step->dtype], step->kind == NDE_STEP_NEGATIVE ? "!" : "",
                 in[step->n_inputs - 1].text);
}

static void write_step(nde_text *text, const nde_key *key, const nde_key_step *step, int *n_constants)
{
    if (step->kind == NDE_STEP_LOAD) {
        nde_text_add(text, "x.view%d.at[i]", step->in[0] + 1);
        return;
    }
    expression in[3] = {{""}, {""}, {""}};
    for (int i = 0; i < step->n_inputs; i++)
        in[i] = spell_input(key, step->in[i], n_constants);
    nde_dtype from = nde_key_dtype(key, step->in[0]);
    if (keeps_sign_of_nan(key, step))
        write_nan_case(text, step, from, in);
    if (step->kind == NDE_STEP_WHERE)
        nde_text_add(text, "%s ? %s : %s", in[0].text, in[1].text, in[2].text);
    else if (step->kind == NDE_STEP_CAST)
        nde_text_add(text, "nde_%s_from_%s(nde_widen_%s(%s))", spellings[step->dtype].name, spellings[from].compute,
                     spellings[from].name, in[0].text);
    else
        nde_text_add(text, "(%s)nde_%s_%s(%s%s%s)", spellings[step->dtype].type, step_names[step->kind],
                     spellings[from].compute, in[0].text, step->n_inputs > 1 ? ", " : "", in[1].text);
}

static const char *settling(nde_dtype dtype)
{
    return dtype == NDE_FLOAT32 || dtype == NDE_FLOAT64 ? "settled" : "";
}

static void write_evaluate(nde_text *text, const nde_key *key)
{
    int n_constants = 0;
    nde_text_add(text, "    static NDE_METHOD %s evaluate(const inputs &x, int i, const uint64_t *constants)\n    {\n",
                 spellings[nde_key_dtype(key, key->result)].type);
    for (int i = 0; i < key->n_steps; i++) {
        const nde_key_step *step = &key->steps[i];
        bool computes = step->kind != NDE_STEP_LOAD && step->kind != NDE_STEP_WHERE && !keeps_sign_of_nan(key, step);
        nde_text_add(text, "        const %s v%d = %s(", spellings[step->dtype].type, i,
                     computes ? settling(step->dtype) : "");
        write_step(text, key, step, &n_constants);
        nde_text_add(text, ");\n");
    }
    expression result = spell_input(key, key->result, &n_constants);
    nde_text_add(text, "        return %s;\n    }\n", result.text);
}

/* For argmin and argmax, `combine` says whether its first argument is the better. */
static void write_fold(nde_text *text, const nde_key *key, const char *name)
{
    static const char *const combines[NDE_N_REDUCTIONS] = {
        [NDE_SUM] = "add",     [NDE_PROD] = "multiply",        [NDE_MIN] = "minimum",
        [NDE_MAX] = "maximum", [NDE_ARGMIN] = "beats_minimum", [NDE_ARGMAX] = "beats_maximum"};
    nde_dtype wide = nde_key_wide_dtype(key);
    const char *compute = spellings[wide].compute;
    bool finds_position = nde_reduction_finds_position(key->reduction);
    nde_text_add(text, "    typedef %s wide;\n    typedef %s<%s> accumulator;\n", spellings[wide].type,
                 finds_position ? "candidate" : "total", name);
    nde_text_add(text, "    static NDE_METHOD %s combine(wide a, wide b) { return nde_%s_%s(a, b); }\n",
                 finds_position ? "bool" : "wide", combines[key->reduction], compute);
    if (!finds_position)
        nde_text_add(
            text, "    static NDE_METHOD out_type finish(wide a, double divisor) { return nde_%s_from_%s(%s(%s)); }\n",
            spellings[key->out_dtype].name, compute, settling(wide), wide == NDE_FLOAT64 ? "a / divisor" : "a");
}

static void write_combination(nde_text *text, const nde_key *key)
{
    const char *compute = spellings[key->out_dtype].compute;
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
                 "#include \"kernel/casts.h\"\n#include \"kernel/scalar.h\"\n#include \"cuda/kernels/%s.cuh\"\n\n",
                 header);
    nde_text_add(text, "struct %s {\n    enum { VIEWS = %d, RANK = %d, CONSTANTS = %d, WIDTH = %d };\n", name,
                 nde_key_views(key), nde_key_rank(key), key->n_constants + 1, key->width);
    nde_text_add(text, "    typedef %s out_type;\n", spellings[key->out_dtype].type);
    if (key->primitive == NDE_MAP || key->primitive == NDE_REDUCE) {
        write_loads(text, key);
        write_evaluate(text, key);
    }
    if (key->primitive == NDE_REDUCE)
        write_fold(text, key, name);
    if (key->primitive == NDE_SCATTER)
        write_combination(text, key);
    nde_text_add(text, "};\n");

    char parameter[64];
    if (families[key->primitive].is_flat)
        (void)snprintf(parameter, sizeof parameter, "nde_%s_numbers", header);
    else
        (void)snprintf(parameter, sizeof parameter, "arguments<%s>", name);
    const char *kernel;
    for (int i = 0; (kernel = nde_kernel_name(key->primitive, i)); i++)
        nde_text_add(text,
                     "\nextern \"C\" __global__ void __launch_bounds__(NDE_BLOCK_THREADS) "
                     "%s_%s(const __grid_constant__ %s args)\n{\n    %s<%s>(args);\n}\n",
                     name, kernel, parameter, kernel, name);
}
