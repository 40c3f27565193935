/* Attributes, inputs and operators that only nde_invoke offers. */
#include "ops/rows/rows.h"

const row by_name_rows[] = {
    {"@sum(f32[1.5 2.5], dtype=i32)", "i32<>[3]"},
    {"@prod(i32[65536 65536], dtype=f32)", "f32<>[0x1p32]"},
    {"@cumulative_sum(i32[2147483647 1], dtype=i32)", "i32[2147483647 -2147483648]"},
    {"@diff(i32[[1 4]], 0, i32[[9]], prepend=true, append=true)", "i32[[1 3 5]]"},
    {"@diff(i32[1 4], prepend=true)", "ARGUMENT: diff"},
    {"@argsort(f32[3 1 2], k=2)", "i64[1 2]"},
    {"@searchsorted(f32[3 1 2], f32[2.5], i64[1 2 0])", "i64[2]"},
    {"@searchsorted(f32[3 1 2], f32[2.5], i64[1 2 3])", "later INDEX: 3"},
    {"@eye(n_rows=2, dtype=f32)", "f32[[1 0] [0 1]]"},

    {"@to_device_like(i32[1 2], f32[0])", "i32[1 2]"},
    {"@sum_like(f32[[1 2] [3 4]], f32[[0] [0]])", "f32[[3] [7]]"},
    {"@sum_like(f32[1 2], f32[0 0 0])", "SHAPE: sum_like"},
    {"@broadcast_like(i32[1 2], f32[[0] [0]])", "i32[[1 2] [1 2]]"},
    {"@reshape_like(i32[1 2], f32[[0] [0]])", "i32[[1] [2]]"},
    {"@size(f32<2 1 3>[0 0 0 0 0 0], axes=(0 2))", "i64<>[6]"},
    {"@positions_like(f32[[0 0] [0 0]])", "i64[[0 1] [2 3]]"},
    {"@concat_part(f32[0], f32[0 0], i32[1 2 3], k=1)", "i32[2 3]"},
    {"@concat_part(f32[0], f32[0 0], i32[1 2], k=1)", "SHAPE: concat_part"},
    {"@take_adjoint(f32[9 9 9], i64[2 0 2], f32[1 2 4])", "f32[2 0 5]"},
    {"@take_along_axis_adjoint(f32[[9 9] [9 9]], i64[[1 1] [0 1]], f32[[1 2] [4 8]])", "f32[[0 3] [4 8]]"},
    {"@getitem_adjoint(f32[9 9 9], f32[1 2], index={::-2})", "f32[2 0 1]"},
    {"@getitem_adjoint(f32[9 9 9], f32[1 2], i64[1 1], index={by})", "f32[0 3 0]"},
    {NULL, NULL},
};
