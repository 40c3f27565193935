#include "ops/rows/rows.h"

const row view_rows[] = {
    {"reshape(i32[[1 2] [3 4]], shape=(-1))", "i32[1 2 3 4]"},
    {"permute_dims(i32[[1 2] [3 4]], axes=(1 0))", "i32[[1 3] [2 4]]"},
    {"matrix_transpose(i32[[1 2]])", "i32[[1] [2]]"},
    {"expand_dims(i32[1 2], axes=(-1))", "i32[[1] [2]]"},
    {"broadcast_to(i32[1 2], shape=(2 2))", "i32[[1 2] [1 2]]"},
    {"slice(i32[1 2 3], axis=0, start=none, stop=none, step=-2)", "i32[3 1]"},
    {"as_read_only(i32[1 2])", "i32[1 2]"},

    {"squeeze(i32<1 2 1>[1 2], axes=(-1))", "i32[[1 2]]"},
    {"squeeze(i32<1 2 1>[1 2], axes=all)", "i32[1 2]"},
    {"squeeze(i32<1 1>[1], axes=(1 0))", "i32<>[1]"},
    {"squeeze(i32<1 0>[], axes=all)", "i32[]"},
    {"squeeze(i32[[1]], axes=())", "i32[[1]]"},
    {"squeeze(i32[[1 2]], axes=(1))", "SHAPE: squeeze"},
    {"squeeze(i32[[1 2]], axes=(0 -2))", "ARGUMENT: squeeze"},

    {"flip(i32[[1 2] [3 4]], axes=all)", "i32[[4 3] [2 1]]"},
    {"flip(i32[[1 2] [3 4]], axes=(-2))", "i32[[3 4] [1 2]]"},
    {"flip(i32[1 2], axes=())", "i32[1 2]"},
    {"flip(i32<>[1], axes=all)", "i32<>[1]"},
    {"flip(i32<0 2>[], axes=all)", "i32<0 2>[]"},
    {"flip(i32[1 2], axes=(1))", "ARGUMENT: flip"},

    {"moveaxis(i32<2 1 3>[1 2 3 4 5 6], source=(0), destination=(-1))", "i32<1 3 2>[1 4 2 5 3 6]"},
    {"moveaxis(i32<2 1 3>[1 2 3 4 5 6], source=(2 0), destination=(0 1))", "i32<3 2 1>[1 4 2 5 3 6]"},
    {"moveaxis(i32<>[1], source=(), destination=())", "i32<>[1]"},
    {"moveaxis(i32[[1 2]], source=(0 1), destination=(1))", "ARGUMENT: moveaxis"},
    {"moveaxis(i32[[1 2]], source=(0 1), destination=(1 -1))", "ARGUMENT: moveaxis"},
    {"moveaxis(i32[[1 2]], source=all, destination=all)", "ARGUMENT: moveaxis"},

    {"broadcast_arrays(i32[1 2], f32[[3] [4]])", "i32[[1 2] [1 2]], f32[[3 3] [4 4]]"},
    {"broadcast_arrays(i32<>[1], i32[])", "i32[], i32[]"},
    {"broadcast_arrays(i32[1 2], i32[1 2 3])", "SHAPE: broadcast_arrays"},

    {"unstack(i32[[1 2 3] [4 5 6]], axis=-1)", "i32[1 4], i32[2 5], i32[3 6]"},
    {"unstack(i32[1 2], axis=0)", "i32<>[1], i32<>[2]"},
    {"unstack(i32<2 0>[], axis=0)", "i32[], i32[]"},
    {"unstack(i32<>[1], axis=0)", "ARGUMENT: unstack"},
    {"unstack(i32[1 2 3 4 5 6 7], axis=0)", "ARGUMENT: unstack"},
    {NULL, NULL},
};
