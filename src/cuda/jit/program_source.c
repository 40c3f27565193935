/* The sign and payload of a computed NaN depend on how the compiler ordered the operands, which may change with what
 * has been fused. So a computed NaN becomes the same one wherever its bits can be seen, and costs nothing elsewhere. */
#include "cuda/jit/program_source.h"

#include <stdio.h>

#define SPELLING(constant, name, type, compute, unused) [constant] = {#name, #type, #compute},
const nde_spelling nde_spellings[NDE_N_DTYPES] = {[NDE_COMPLEX64] = {"complex64", "complex_of<float>", "f32"},
                                                  [NDE_COMPLEX128] = {"complex128", "complex_of<double>", "f64"},
                                                  NDE_FOR_DTYPES(SPELLING, )};

#define STEP_NAME(constant, name, form, dtypes) [constant] = #name,
static const char *const step_names[NDE_N_STEP_KINDS] = {NDE_FOR_STEPS(STEP_NAME)};

static void write_loads(nde_text *text, const nde_key *key)
{
    nde_text_add(text, "    struct inputs {\n");
    for (const nde_key_step *step = key->steps; step < key->steps + key->n_steps; step++)
        if (step->kind == NDE_STEP_LOAD)
            nde_text_add(text, "        pack<%s, WIDTH> view%d;\n", nde_spellings[step->dtype].type, step->in[0] + 1);
    nde_text_add(text,
                 "    };\n    template <class Run> static NDE_METHOD void load(inputs &x, const Run &at)\n    {\n");
    for (int view = 1; view <= key->n_operands; view++)
        nde_text_add(text, "        at.load%s(x.view%d, %d);\n", key->is_counter[view - 1] ? "_counter" : "", view,
                     view);
    nde_text_add(text, "    }\n");
}

/* ---- NaNs ---- */

/* Whether its value is NaN just where its first input is, with a sign that follows from its inputs' bits. */
static bool moves_sign(const nde_key *key, const nde_key_step *step)
{
    return (step->kind == NDE_STEP_CAST || step->kind == NDE_STEP_NEGATIVE || step->kind == NDE_STEP_COPYSIGN) &&
           nde_is_float(step->dtype) && nde_is_float(nde_key_dtype(key, step->in[0]));
}

static bool only_moves(const nde_key_step *step)
{
    return step->kind == NDE_STEP_WHERE || step->kind == NDE_STEP_REAL || step->kind == NDE_STEP_IMAG ||
           step->kind == NDE_STEP_COMPLEX;
}

static bool computes(const nde_key *key, uint8_t input)
{
    if (input >= NDE_NEXT_CONSTANT)
        return false;
    const nde_key_step *step = &key->steps[input];
    return step->kind != NDE_STEP_LOAD && !only_moves(step) && !moves_sign(key, step);
}

/* A computed NaN is positive, and the GPU's conversion to 16 bits gives that for any NaN. */
static bool passes_on_sign(const nde_key *key, const nde_key_step *step)
{
    return moves_sign(key, step) && !(nde_is_half(step->dtype) && computes(key, step->in[0]));
}

static void show(bool *is_seen, uint8_t input)
{
    if (input < NDE_NEXT_CONSTANT)
        is_seen[input] = true;
}

/* The steps whose NaNs' bits can reach the result. Folds settle their own. */
static void find_seen(bool is_seen[NDE_MAX_STEPS], const nde_key *key)
{
    if (!key->family->folds_values)
        show(is_seen, key->result);
    for (int i = key->n_steps - 1; i >= 0; i--) {
        const nde_key_step *step = &key->steps[i];
        if (step->kind == NDE_STEP_COPYSIGN)
            show(is_seen, step->in[1]);
        if (is_seen[i] && (only_moves(step) || passes_on_sign(key, step)))
            for (int input = 0; input < step->n_inputs; input++)
                show(is_seen, step->in[input]);
    }
}

/* ---- Steps ---- */

typedef struct expression {
    char text[48];
} expression;

static expression spell_input(const nde_key *key, uint8_t input, int *n_constants)
{
    expression e;
    if (input >= NDE_NEXT_CONSTANT)
        (void)snprintf(e.text, sizeof e.text, "from_word<%s>(constants[%d])",
                       nde_spellings[nde_key_dtype(key, input)].type, (*n_constants)++);
    else
        (void)snprintf(e.text, sizeof e.text, "v%d", input);
    return e;
}

static void write_nan_case(nde_text *text, const nde_key_step *step, nde_dtype from, const expression *in)
{
    static const char *const nans[NDE_N_DTYPES] = {[NDE_FLOAT16] = "0x7fff",
                                                   [NDE_BFLOAT16] = "0x7fff",
                                                   [NDE_FLOAT32] = "0x7fc00000",
                                                   [NDE_FLOAT64] = "0x7ff8000000000000"};
    nde_text_add(text, "isnan(nde_widen_%s(%s)) ? signed_nan<%s>(%s, %shas_sign(%s)) : ", nde_spellings[from].name,
                 in[0].text, nde_spellings[step->dtype].type, nans[step->dtype],
                 step->kind == NDE_STEP_NEGATIVE ? "!" : "", in[step->n_inputs - 1].text);
}

static void write_step(nde_text *text, const nde_key *key, const nde_key_step *step, bool is_seen, int *n_constants)
{
    if (step->kind == NDE_STEP_LOAD) {
        nde_text_add(text, "x.view%d.get(i)", step->in[0] + 1);
        return;
    }
    expression in[3] = {{""}, {""}, {""}};
    for (int i = 0; i < step->n_inputs; i++)
        in[i] = spell_input(key, step->in[i], n_constants);
    const nde_dtype from = nde_key_dtype(key, step->in[0]);
    const nde_spelling *own = &nde_spellings[step->dtype], *input = &nde_spellings[from];
    const char sign = step->kind == NDE_STEP_ADD ? '+' : '-';
    if (is_seen && passes_on_sign(key, step))
        write_nan_case(text, step, from, in);
    if (step->kind == NDE_STEP_NORMALIZE)
        nde_text_add(text, "normalized");
    else if (step->kind == NDE_STEP_WHERE)
        nde_text_add(text, "%s ? %s : %s", in[0].text, in[1].text, in[2].text);
    else if (step->kind == NDE_STEP_REAL || step->kind == NDE_STEP_IMAG)
        nde_text_add(text, "%s.%s", in[0].text, step->kind == NDE_STEP_REAL ? "re" : "im");
    else if (step->kind == NDE_STEP_COMPLEX)
        nde_text_add(text, "%s{%s, %s}", own->type, in[0].text, in[1].text);
    else if (nde_is_complex(step->dtype))
        nde_text_add(text, "%s{%s.re %c %s.re, %s.im %c %s.im}", own->type, in[0].text, sign, in[1].text, in[0].text,
                     sign, in[1].text);
    else if (step->kind == NDE_STEP_CAST)
        nde_text_add(text, "nde_%s_from_%s(nde_widen_%s(%s))", own->name, input->compute, input->name, in[0].text);
    else
        nde_text_add(text, "(%s)nde_%s_%s(%s%s%s)", own->type, step_names[step->kind], input->compute, in[0].text,
                     step->n_inputs > 1 ? ", " : "", in[1].text);
}

/* A function of the first `n_steps` steps. The compiler drops those, and the loads, that its result does not need. */
static void write_function(nde_text *text, const nde_key *key, const char *name, const char *more_parameters,
                           int n_steps, uint8_t result)
{
    bool is_seen[NDE_MAX_STEPS] = {false};
    int n_constants = 0;
    find_seen(is_seen, key);
    nde_text_add(text, "    static NDE_METHOD %s %s(const inputs &x, int i, const uint64_t *constants%s)\n    {\n",
                 nde_spellings[nde_key_dtype(key, result)].type, name, more_parameters);
    for (int i = 0; i < n_steps; i++) {
        const nde_key_step *step = &key->steps[i];
        nde_text_add(text, "        const %s v%d = %s(", nde_spellings[step->dtype].type, i,
                     is_seen[i] && computes(key, (uint8_t)i) ? "settled" : "");
        write_step(text, key, step, is_seen[i], &n_constants);
        nde_text_add(text, ");\n");
    }
    nde_text_add(text, "        return %s;\n    }\n", spell_input(key, result, &n_constants).text);
}

void nde_write_program(nde_text *text, const nde_key *key)
{
    int split = 0;
    int64_t loaded = 0;
    for (; split < key->n_steps && key->steps[split].kind != NDE_STEP_NORMALIZE; split++)
        loaded += key->steps[split].kind == NDE_STEP_LOAD ? nde_itemsize(key->steps[split].dtype) : 0;
    nde_text_add(text, "    enum { LOADED_BYTES = %d };\n", (int)loaded * key->width);
    write_loads(text, key);
    write_function(text, key, "evaluate", "", split, split < key->n_steps ? key->steps[split].in[0] : key->result);
    if (split == key->n_steps)
        return;
    nde_text_add(text, "    typedef %s real;\n", nde_spellings[key->steps[split].dtype].type);
    write_function(text, key, "conclude", ", real normalized", key->n_steps, key->result);
}
