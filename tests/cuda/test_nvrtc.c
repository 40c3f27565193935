/* The real NVRTC compiles every kind of kernel, for every dtype. Nothing is run, so no GPU is needed.
 * To keep it quick, many steps share a program, many programs share a module, and programs that differ only in a dtype
 * take the architectures in turn. */
#include "backend/backend.h"
#include "backend/primitives/index.h"
#include "backend/primitives/normalize.h"
#include "backend/primitives/reduce.h"
#include "base/alloc.h"
#include "cuda/jit/compiler.h"
#include "cuda/jit/source.h"
#include "support/harness.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

extern const nde_kernel_family nde_map_kernels, nde_reduce_kernels, nde_normalize_kernels, nde_gather_kernels,
    nde_scatter_kernels, nde_matmul_kernels, nde_scan_kernels, nde_sort_kernels, nde_search_kernels, nde_sparse_kernels,
    nde_update_kernels, nde_tiny_matrix_kernels;

enum { DRIVER_VERSION = 13000 };
enum { PASCAL = 60 };
static const int architectures[] = {80, 90, PASCAL};

typedef struct batch {
    int target; /* which of the architectures */
    nde_text source;
    int n_programs;
    const nde_kernel_family *families[64];
} batch;

static nde_compiler compilers[COUNT(architectures)];

/* The toolkit no longer knows Pascal, so the search must go on to the oldest NVRTC that we allow, in a pip wheel. */
static void open_compilers(void)
{
    nde_error error;
    unsetenv("NDE_CUDA_NVRTC");
    for (int i = 0; i < COUNT(architectures); i++) {
        ck_assert_msg(nde_compiler_open(&compilers[i], architectures[i], DRIVER_VERSION, NULL, &error), "%s",
                      error.message);
        ck_assert_int_eq(compilers[i].architecture, architectures[i]);
    }
}

/* Depth only sizes an argument, so programs are deep and shallow in turn. Pascal's arguments end at 4 KiB. */
static void add_key(batch *b, nde_key key)
{
    b->families[b->n_programs] = key.family;
    key.is_deep = architectures[b->target] != PASCAL && (b->n_programs + b->target) % 2;
    char name[32];
    snprintf(name, sizeof name, "program%d", b->n_programs++);
    nde_write_source(&b->source, &key, name);
}

static void add_call(batch *b, const nde_kernel_family *family, const nde_call *call)
{
    nde_key key;
    uint64_t constants[NDE_MAX_CONSTANTS];
    nde_key_of_call(&key, constants, family, call);
    add_key(b, key);
}

static void expect_to_compile(batch *b)
{
    nde_error error;
    nde_cubin cubin;
    ck_assert(b->n_programs > 0 && !b->source.failed);
    ck_assert_msg(nde_compile(&compilers[b->target], &cubin, b->source.data, &error), "%s", error.message);
    ck_assert_mem_eq(cubin.data, "\177ELF", 4);
    for (int program = 0; program < b->n_programs; program++) {
        const char *const *kernels = b->families[program]->kernels;
        for (int i = 0; i < NDE_MAX_KERNELS && kernels[i]; i++) {
            char section[64];
            snprintf(section, sizeof section, ".text.program%d_%s", program, kernels[i]);
            ck_assert_msg(memmem(cubin.data, cubin.size, section, strlen(section) + 1), "there is no %s", section);
        }
    }
    nde_free(cubin.data);
    nde_free(b->source.data);
}

static void begin_call(nde_call *call, nde_dtype out)
{
    nde_call_init(call, NULL, NULL, 0);
    call->out.dtype = out;
}

static nde_value_id add_operand(nde_call *call, nde_dtype dtype)
{
    static nde_buffer stored;
    call->operands[call->n_operands] = (nde_view){.buffer = &stored, .dtype = dtype};
    return nde_emit_load(&call->program, call->n_operands++, dtype);
}

/* The float64 result makes the packs narrow, and so the code short. */
static void add_chain(batch *b, nde_call *call, nde_value_id last)
{
    call->program.result = nde_emit_cast(&call->program, last, NDE_FLOAT64);
    add_call(b, &nde_map_kernels, call);
}

enum { UNARY = 1, SLOW = 1, MATH = 1, BINARY = 2, SLOW2 = 2, MATH2 = 2, TEST = 2 };
#define BIT(constant, ...) | 1 << (constant)
#define STEP(constant, name, form, dtypes) {constant, form, 0 NDE_FOR_##dtypes(BIT, )},
static const struct step {
    nde_step_kind kind;
    int n_inputs, dtypes;
} steps[] = {NDE_FOR_STEPS(STEP)};

/* Bools and the 16-bit floats borrow the steps of other dtypes. */
static bool has_own_steps(nde_dtype dtype)
{
    return dtype != NDE_BOOL && !nde_is_half(dtype);
}

/* Each step feeds the next, so that none is dead code. */
static void add_steps(batch *b, nde_dtype dtype)
{
    enum { MOST_STEPS_EMITTED = 6 };
    for (const struct step *step = steps; step < steps + COUNT(steps);) {
        nde_call call;
        nde_program *program = &call.program;
        begin_call(&call, NDE_FLOAT64);
        nde_value_id x = add_operand(&call, dtype), y = add_operand(&call, dtype);
        for (; step < steps + COUNT(steps) && program->n_steps + MOST_STEPS_EMITTED <= NDE_MAX_STEPS; step++) {
            if (!(step->dtypes >> dtype & 1))
                continue;
            nde_value_id result = step->n_inputs == 1 ? nde_emit_unary(program, step->kind, x)
                                                      : nde_emit_binary(program, step->kind, x, y);
            x = nde_value_dtype(program, result) == dtype ? result : nde_emit_where(program, result, y, x);
        }
        add_chain(b, &call, x);
    }
}

START_TEST(every_step)
{
    batch b = {.target = _i};
    for (nde_dtype dtype = b.target; dtype < NDE_N_REAL_DTYPES; dtype += COUNT(architectures))
        if (has_own_steps(dtype))
            add_steps(&b, dtype);
    expect_to_compile(&b);
}
END_TEST

START_TEST(complex_values)
{
    batch b = {.target = _i};
    nde_call call;
    begin_call(&call, NDE_COMPLEX128);
    const nde_value_id x = nde_emit_cast(&call.program, add_operand(&call, NDE_COMPLEX64), NDE_COMPLEX128);
    const nde_value_id y = nde_emit_binary(&call.program, NDE_STEP_ADD, x, add_operand(&call, NDE_COMPLEX128));
    call.program.result = nde_emit_where(&call.program, nde_emit_cast(&call.program, y, NDE_BOOL), x, y);
    add_call(&b, &nde_map_kernels, &call);
    expect_to_compile(&b);
}
END_TEST

START_TEST(every_cast)
{
    batch b = {.target = _i};
    for (nde_dtype from = b.target; from < NDE_N_REAL_DTYPES; from += COUNT(architectures)) {
        nde_call call;
        begin_call(&call, NDE_FLOAT64);
        nde_value_id x = add_operand(&call, from);
        for (nde_dtype to = from + 1; to < NDE_N_REAL_DTYPES; to++)
            x = nde_emit_cast(&call.program, nde_emit_cast(&call.program, x, to), from);
        add_chain(&b, &call, x);
    }
    expect_to_compile(&b);
}
END_TEST

START_TEST(where_with_constants_at_every_width)
{
    batch b = {.target = _i};
    for (nde_dtype dtype = b.target; dtype < NDE_N_REAL_DTYPES; dtype += COUNT(architectures)) {
        nde_call call;
        begin_call(&call, dtype);
        nde_value_id condition = add_operand(&call, NDE_BOOL), x = add_operand(&call, dtype);
        nde_value_id constant = nde_emit_constant(&call.program, (nde_scalar){0}, dtype);
        call.program.result = nde_emit_where(&call.program, condition, x, constant);
        add_call(&b, &nde_map_kernels, &call);
    }
    expect_to_compile(&b);
}
END_TEST

START_TEST(counters_and_fills)
{
    batch b = {.target = _i};
    for (nde_dtype dtype = b.target; dtype < NDE_N_REAL_DTYPES; dtype += COUNT(architectures)) {
        nde_call call;
        begin_call(&call, dtype);
        call.program.result = nde_emit_constant(&call.program, (nde_scalar){0}, dtype);
        add_call(&b, &nde_map_kernels, &call);
        begin_call(&call, dtype);
        call.program.result = nde_emit_cast(&call.program, add_operand(&call, NDE_INT64), dtype);
        call.operands[0].buffer = NULL;
        add_call(&b, &nde_map_kernels, &call);
    }
    expect_to_compile(&b);
}
END_TEST

START_TEST(the_most_operands)
{
    batch b = {.target = _i};
    nde_call call;
    begin_call(&call, NDE_FLOAT32);
    NDE_SET_PARAMETERS(&call, nde_folding, .kind = NDE_SUM);
    call.program.result = add_operand(&call, NDE_FLOAT32);
    while (call.n_operands < NDE_MAX_OPERANDS)
        call.program.result =
            nde_emit_binary(&call.program, NDE_STEP_ADD, call.program.result, add_operand(&call, NDE_FLOAT32));
    add_call(&b, &nde_reduce_kernels, &call);
    expect_to_compile(&b);
}
END_TEST

static void add_reduction(batch *b, nde_reduction kind, nde_dtype dtype)
{
    nde_dtype values = kind == NDE_PROD ? nde_reduced_dtype(kind, dtype) : nde_is_half(dtype) ? NDE_FLOAT32 : dtype;
    bool keeps_dtype = nde_is_float(dtype) && !nde_reduction_finds_position(kind);
    nde_call call;
    begin_call(&call, keeps_dtype ? dtype : nde_reduced_dtype(kind, values));
    NDE_SET_PARAMETERS(&call, nde_folding, .kind = kind);
    call.program.result = nde_emit_cast(&call.program, add_operand(&call, dtype), values);
    add_call(b, &nde_reduce_kernels, &call);
}

/* Every kind in every type of accumulator. Any other dtype only loads differently, so one kind will do for it. */
START_TEST(every_reduction)
{
    batch b = {.target = _i};
    for (nde_dtype dtype = 0; dtype < NDE_N_REAL_DTYPES; dtype++) {
        bool accumulates = dtype == NDE_FLOAT32 || nde_itemsize(dtype) == 8;
        for (int kind = 0; kind < NDE_N_REDUCTIONS; kind++)
            if (accumulates ? (dtype + kind) % COUNT(architectures) == b.target
                            : kind == dtype % NDE_N_REDUCTIONS && dtype % COUNT(architectures) == b.target)
                add_reduction(&b, kind, dtype);
    }
    expect_to_compile(&b);
}
END_TEST

START_TEST(normalizations_and_spreads)
{
    static const nde_dtype floats[] = {NDE_FLOAT32, NDE_FLOAT16, NDE_BFLOAT16, NDE_FLOAT64};
    batch b = {.target = _i};
    for (int i = b.target; i < COUNT(floats); i += COUNT(architectures)) {
        const nde_dtype wide = nde_is_half(floats[i]) ? NDE_FLOAT32 : floats[i];
        nde_call call;
        nde_program *program = &call.program;
        begin_call(&call, floats[i]);
        program->result = nde_emit_cast(program, add_operand(&call, floats[i]), wide);
        NDE_SET_PARAMETERS(&call, nde_folding, .gives_spread = true);
        add_call(&b, &nde_reduce_kernels, &call);
        program->result =
            nde_emit_cast(program, nde_emit_unary(program, NDE_STEP_NORMALIZE, program->result), floats[i]);
        for (nde_normalization kind = NDE_SOFTMAX; kind <= NDE_RMS_NORM; kind++) {
            NDE_SET_PARAMETERS(&call, nde_normalizing, .kind = kind);
            add_call(&b, &nde_normalize_kernels, &call);
        }
    }
    expect_to_compile(&b);
}
END_TEST

static void add_indexing(batch *b, const nde_kernel_family *family, nde_dtype dtype, nde_combination combination)
{
    nde_call call;
    begin_call(&call, dtype);
    NDE_SET_PARAMETERS(&call, nde_indexing, .combination = combination);
    add_operand(&call, dtype);
    add_operand(&call, family == &nde_matmul_kernels ? dtype : NDE_INT64);
    add_call(b, family, &call);
}

/* Signed integers use the unsigned ones' modules, except to keep the larger. */
START_TEST(gathers_scatters_and_integer_products)
{
    batch b = {.target = _i};
    for (nde_dtype dtype = 0; dtype < NDE_N_REAL_DTYPES; dtype++) {
        const bool is_plain = nde_kind_of(dtype) == NDE_KIND_UNSIGNED;
        if (is_plain && nde_itemsize(dtype) >= 4)
            add_indexing(&b, &nde_matmul_kernels, dtype, NDE_REPLACE);
        if (nde_is_half(dtype) || dtype % COUNT(architectures) != b.target)
            continue;
        if (is_plain) {
            add_indexing(&b, &nde_gather_kernels, dtype, NDE_REPLACE);
            add_indexing(&b, &nde_scatter_kernels, dtype, NDE_REPLACE);
        }
        if (is_plain || nde_is_float(dtype))
            add_indexing(&b, &nde_scatter_kernels, dtype, NDE_ADD_TO);
        add_indexing(&b, &nde_scatter_kernels, dtype, NDE_KEEP_LARGER);
    }
    expect_to_compile(&b);
}
END_TEST

START_TEST(scans_sorts_searches_and_sparse_products)
{
    batch b = {.target = _i};
    add_key(&b, nde_flat_key(&nde_scan_kernels, NDE_FLOAT64));
    add_key(&b, nde_flat_key(&nde_scan_kernels, NDE_UINT64));
    add_key(&b, nde_flat_key(&nde_sort_kernels, NDE_UINT32));
    add_key(&b, nde_flat_key(&nde_sort_kernels, NDE_UINT64));
    add_key(&b, nde_flat_key(&nde_search_kernels, NDE_INT64));
    add_key(&b, nde_flat_key(&nde_sparse_kernels, NDE_FLOAT32));
    add_key(&b, nde_flat_key(&nde_sparse_kernels, NDE_FLOAT64));
    add_key(&b, nde_flat_key(&nde_update_kernels, NDE_FLOAT32));
    add_key(&b, nde_flat_key(&nde_update_kernels, NDE_FLOAT64));
    add_key(&b, nde_flat_key(&nde_update_kernels, NDE_UINT16));
    expect_to_compile(&b);
}
END_TEST

START_TEST(tiny_matrices)
{
    batch b = {.target = _i};
    add_key(&b, nde_flat_key(&nde_tiny_matrix_kernels, NDE_FLOAT64));
    expect_to_compile(&b);
}
END_TEST

START_TEST(a_refusal_carries_the_log)
{
    nde_error error;
    nde_cubin cubin;
    ck_assert(!nde_compile(&compilers[0], &cubin, "int x = undeclared_name;", &error));
    ck_assert_msg(error.status == NDE_ERROR_DEVICE && strstr(error.message, "undeclared_name"), "%s", error.message);
}
END_TEST

START_TEST(a_gpu_newer_than_nvrtc_gets_ptx)
{
    enum { FUTURE_GPU = 990, FUTURE_DRIVER = 99000 };
    nde_error error;
    nde_compiler compiler;
    nde_cubin code;
    batch b = {0};
    add_key(&b, nde_flat_key(&nde_search_kernels, NDE_INT64));
    ck_assert_msg(nde_compiler_open(&compiler, FUTURE_GPU, FUTURE_DRIVER, NULL, &error) &&
                      nde_compile(&compiler, &code, b.source.data, &error),
                  "%s", error.message);
    ck_assert_ptr_nonnull(strstr(code.data, ".entry program0_search"));
    nde_compiler_close(&compiler);
    nde_free(code.data);
    nde_free(b.source.data);
}
END_TEST

void add_tests(TCase *tc)
{
    tcase_add_unchecked_fixture(tc, open_compilers, NULL);
    tcase_add_loop_test(tc, every_step, 0, COUNT(architectures));
    tcase_add_loop_test(tc, every_cast, 0, COUNT(architectures));
    tcase_add_loop_test(tc, complex_values, 0, COUNT(architectures));
    tcase_add_loop_test(tc, where_with_constants_at_every_width, 0, COUNT(architectures));
    tcase_add_loop_test(tc, counters_and_fills, 0, COUNT(architectures));
    tcase_add_loop_test(tc, the_most_operands, 0, COUNT(architectures));
    tcase_add_loop_test(tc, every_reduction, 0, COUNT(architectures));
    tcase_add_loop_test(tc, normalizations_and_spreads, 0, COUNT(architectures));
    tcase_add_loop_test(tc, gathers_scatters_and_integer_products, 0, COUNT(architectures));
    tcase_add_loop_test(tc, scans_sorts_searches_and_sparse_products, 0, COUNT(architectures));
    tcase_add_test(tc, tiny_matrices);
    tcase_add_test(tc, a_gpu_newer_than_nvrtc_gets_ptx);
    tcase_add_test(tc, a_refusal_carries_the_log);
}
