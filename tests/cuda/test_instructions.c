/* What the real NVRTC makes of float32 and 16-bit work for sm_90, read with nvdisasm. */
#include "backend/backend.h"
#include "backend/primitives/normalize.h"
#include "base/alloc.h"
#include "cuda/jit/compiler.h"
#include "cuda/jit/geometry.h"
#include "cuda/jit/source.h"
#include "support/harness.h"
#include "support/temp_file.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

extern const nde_kernel_family nde_map_kernels, nde_normalize_kernels;

typedef struct listing {
    int total, float64, conversions, packed_roundings, vector_loads, local_accesses;
} listing;

static void count_instruction(listing *l, const char *text)
{
    text += strspn(text, " ");
    if (*text == '@')
        text = strchr(text, ' ') + 1;
    l->total += strncmp(text, "NOP", 3) != 0;
    l->float64 += strncmp(text, "DADD", 4) == 0 || strncmp(text, "DMUL", 4) == 0 || strncmp(text, "DFMA", 4) == 0 ||
                  strstr(text, ".F64");
    l->conversions += strncmp(text, "F2F.", 4) == 0;
    l->packed_roundings += strncmp(text, "F2FP.", 5) == 0;
    l->vector_loads += strncmp(text, "LD", 2) == 0 && strstr(text, ".128");
    l->local_accesses += strncmp(text, "LDL", 3) == 0 || strncmp(text, "STL", 3) == 0;
}

static listing disassemble(const nde_kernel_family *family, const nde_call *call)
{
    nde_key key;
    uint64_t constants[NDE_MAX_CONSTANTS];
    nde_text source = {0};
    nde_key_of_call(&key, constants, family, call);
    nde_write_source(&source, &key, "nde");
    nde_error error;
    nde_compiler compiler;
    nde_cubin cubin;
    unsetenv("NDE_CUDA_NVRTC");
    ck_assert_msg(nde_compiler_open(&compiler, 90, 13000, NULL, &error) &&
                      nde_compile(&compiler, &cubin, source.data, &error),
                  "%s", error.message);
    nde_compiler_close(&compiler);

    const temp_file file = temp_file_of(cubin.data, cubin.size);
    char line[512];
    snprintf(line, sizeof line, "nvdisasm --print-code '%s'", file.path);
    FILE *output = popen(line, "r");
    listing l = {0};
    while (output && fgets(line, sizeof line, output))
        if (strstr(line, "*/") && strchr(line, ';'))
            count_instruction(&l, strstr(line, "*/") + 2);
    ck_assert_msg(output && pclose(output) == 0 && l.total > 0, "nvdisasm must be on PATH");
    remove_temp_file(&file);
    nde_free(cubin.data);
    nde_free(source.data);
    return l;
}

static nde_value_id begin_call(nde_call *call, nde_dtype dtype)
{
    static nde_buffer stored;
    nde_call_init(call, NULL, NULL, 0);
    call->out.dtype = dtype;
    call->operands[call->n_operands++] = (nde_view){.buffer = &stored, .dtype = dtype};
    return call->program.result = nde_emit_load(&call->program, 0, dtype);
}

static const nde_dtype narrow_floats[] = {NDE_FLOAT32, NDE_FLOAT16, NDE_BFLOAT16};

/* Reducing a huge angle needs more, so the circular functions are left out. */
START_TEST(math_stays_in_float32)
{
    static const nde_step_kind kinds[] = {NDE_STEP_GELU, NDE_STEP_SIGMOID, NDE_STEP_EXP, NDE_STEP_LOG,
                                          NDE_STEP_TANH, NDE_STEP_ERF,     NDE_STEP_SQRT};
    nde_call call;
    begin_call(&call, narrow_floats[_i]);
    for (int i = 0; i < COUNT(kinds); i++)
        call.program.result = nde_emit_unary(&call.program, kinds[i], call.program.result);
    const listing l = disassemble(&nde_map_kernels, &call);
    ck_assert_int_eq(l.float64, 0);
    ck_assert_int_gt(l.vector_loads, 0);
}
END_TEST

static listing disassemble_adds(nde_dtype dtype, int count)
{
    nde_call call;
    const nde_value_id x = begin_call(&call, dtype);
    for (int i = 0; i < count; i++)
        call.program.result = nde_emit_binary(&call.program, NDE_STEP_ADD, call.program.result, x);
    return disassemble(&nde_map_kernels, &call);
}

/* float32 needs the add alone. The others also widen and round. */
START_TEST(an_add_is_one_to_three_instructions)
{
    enum { MORE_ADDS = 8 };
    const nde_dtype dtype = narrow_floats[_i];
    const int elements = NDE_PACKS_IN_FLIGHT * 16 / (int)nde_itemsize(dtype);
    const listing few = disassemble_adds(dtype, 1), many = disassemble_adds(dtype, 1 + MORE_ADDS);
    ck_assert_double_le((double)(many.total - few.total) / (MORE_ADDS * elements), dtype == NDE_FLOAT32 ? 1.2 : 3.2);
    ck_assert_int_eq(many.conversions, 0);
    ck_assert_int_eq(many.packed_roundings > 0, dtype != NDE_FLOAT32);
}
END_TEST

START_TEST(a_line_is_normalised_in_registers)
{
    nde_call call;
    nde_program *program = &call.program;
    const nde_dtype dtype = _i % 2 ? NDE_BFLOAT16 : NDE_FLOAT32;
    const nde_value_id x = nde_emit_cast(program, begin_call(&call, dtype), NDE_FLOAT32);
    NDE_SET_PARAMETERS(&call, nde_normalizing, .kind = _i / 2 ? NDE_LAYER_NORM : NDE_SOFTMAX);
    program->result = nde_emit_cast(program, nde_emit_unary(program, NDE_STEP_NORMALIZE, x), dtype);
    const listing l = disassemble(&nde_normalize_kernels, &call);
    ck_assert_int_lt(l.local_accesses, NDE_HELD_BYTES / 16);
    ck_assert_int_gt(l.vector_loads, 0);
}
END_TEST

void add_tests(TCase *tc)
{
    tcase_add_loop_test(tc, math_stays_in_float32, 0, COUNT(narrow_floats));
    tcase_add_loop_test(tc, an_add_is_one_to_three_instructions, 0, COUNT(narrow_floats));
    tcase_add_loop_test(tc, a_line_is_normalised_in_registers, 0, 4);
}
