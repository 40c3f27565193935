#include "ops/rows/rows.h"

const row elementwise_rows[] = {
    /* Most element-wise operators are in support/reference_elementwise.c. */
    {"where(b[1 0], f32[1 2], f32[3 4])", "f32[1 4]"},
    {"copy(f32[[1 2] [3 4]])", "f32[[1 2] [3 4]]"},
    {"astype(f32[1.5 -1.5 nan], dtype=i32)", "i32[1 -1 0]"},

    {"bitwise_invert(i32[0 -1 5])", "i32[-1 0 -6]"},
    {"bitwise_invert(u8[0 255 5])", "u8[255 0 250]"},
    {"bitwise_invert(u64[0 1])", "u64[18446744073709551615 18446744073709551614]"},
    {"bitwise_invert(b[0 1])", "b[1 0]"},
    {"bitwise_invert(f32[1])", "DTYPE: bitwise_invert"},
    {"bitwise_and(i32[6], 0.5)", "DTYPE: bitwise_and"},
    {"bitwise_left_shift(i32[1 1 1 -1], i32[31 32 -1 4])", "i32[-2147483648 0 0 -16]"},
    {"bitwise_right_shift(i32[-8 -8 8 8], i32[1 32 32 -1])", "i32[-4 -1 0 0]"},

    {"clip(f32[-inf 0.5 3 nan], 0, 1)", "f32[0 0.5 1 nan]"},
    {"clip(f32[1 1 1], f32[nan 0 5], f32[2 nan 3])", "f32[nan nan 3]"},
    {"clip(f32[1 5], f32[[0] [2]], 4)", "f32[[1 4] [2 4]]"},
    {"clip(f32[1 5], f64<>[2], f64<>[4])", "f32[2 4]"},
    {"clip(i64[9007199254740993 -5], -inf, inf)", "i64[9007199254740993 -5]"},
    {"clip(i32[1 5], 1.5, inf)", "f64[1.5 5]"},
    /* Bounds that the dtype cannot hold must not wrap. */
    {"clip(u8[0 100 255], i32<>[-1], i32<>[256])", "u8[0 100 255]"},
    {"clip(u8[0 100 255], -1, 256)", "u8[0 100 255]"},
    {"clip(i64[9007199254740993], u64<>[1], u64<>[18446744073709551615])", "i64[9007199254740993]"},
    {"clip(f32<>[7], 0, 1)", "f32<>[1]"},
    {"clip(f32[1 2], f32[1 2 3], 4)", "SHAPE: clip"},

    {"nextafter(f64[1 1 0 -0 inf], f64[2 0 -1 0 0])",
     "f64[0x1.0000000000001p0 0x1.fffffffffffffp-1 -0x1p-1074 0 0x1.fffffffffffffp1023]"},
    {"nextafter(f32[1 0 0x1.fffffep127 nan 1], f32[2 1 inf 1 nan])", "f32[0x1.000002p0 0x1p-149 inf nan nan]"},
    {"nextafter(f16[1 -1 0 65504 3 nan], f16[2 0 -1 inf 3 1])", "f16[0x1.004p0 -0x1.ffcp-1 -0x1p-24 inf 3 nan]"},
    {"nextafter(bf16[1 -1 0 -0x1p-133], bf16[0 -2 1 1])", "bf16[0x1.fep-1 -0x1.02p0 0x1p-133 -0]"},

    {"logaddexp(f32[0 1000 -1000], f32[0 1000 -1000])", "~f32[0.69314718056 1000.69314718 -999.30685282]"},
    {"logaddexp(f32[inf -inf inf -inf nan inf], f32[inf -inf -inf 2 1 nan])", "f32[inf -inf inf 2 nan nan]"},
    {NULL, NULL},
};
