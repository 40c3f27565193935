#!/usr/bin/env bash
# usage: check_neon.sh FOLDER
# The compiler vectorises the aarch64 loops, so a change to the source could quietly make them scalar.
set -euo pipefail

# An object, a loop in it, and an instruction that the loop must have.
while read -r object loop instruction; do
    code=$("${OBJDUMP:-objdump}" --disassemble="$loop" "$1/$object.baseline.o")
    grep -Eq "\s$instruction" <<<"$code" || {
        echo "$loop in $object.c has no instruction like $instruction"
        exit 1
    }
done <<'END'
map/step_loops add_float32 fadd\sv[0-9]+\.4s
map/step_loops multiply_float64 fmul\sv[0-9]+\.2d
map/step_loops add_int8 add\sv[0-9]+\.16b
map/step_loops sqrt_float32 fsqrt\sv[0-9]+\.4s
map/step_loops less_float32 fcmgt\sv[0-9]+\.4s
map/step_loops where_32 b(sl|it|if)\sv
map/step_loops own_exp fmul\sv[0-9]+\.4s
simd/cast_loops int32_to_float32 scvtf\sv[0-9]+\.4s
reduce/fold_loops sum_float32_rows fadd\sv[0-9]+\.2d
gemm/product_loops block_float32 fmla\sv[0-9]+\.4s
nn/norm_loops softmax_rows_f32 fmul\sv[0-9]+\.4s
END
