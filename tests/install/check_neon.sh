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
steps add_float32 fadd\sv[0-9]+\.4s
steps multiply_float64 fmul\sv[0-9]+\.2d
steps add_int8 add\sv[0-9]+\.16b
steps sqrt_float32 fsqrt\sv[0-9]+\.4s
steps less_float32 fcmgt\sv[0-9]+\.4s
steps where_32 b(sl|it|if)\sv
steps own_exp fmul\sv[0-9]+\.4s
casts int32_to_float32 scvtf\sv[0-9]+\.4s
folds sum_float32_rows fadd\sv[0-9]+\.2d
products product_float32_many fmla\sv[0-9]+\.4s
norms softmax_rows_f32 fmul\sv[0-9]+\.4s
END
