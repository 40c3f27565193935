#include "ops/rows/rows.h"

const row model_rows[] = {
    {"matmul(f32[[1 2] [3 4]], f32[1 10])", "f32[21 43]"},

    {"tensordot(f32[[1 2] [3 4]], f32[[1 10] [100 1000]], a_axes=(0), b_axes=(-1))", "f32[[31 3100] [42 4200]]"},
    {"tensordot(f32[[1 2] [3 4]], f32[[1 10] [100 1000]], a_axes=(0 1), b_axes=(1 0))", "f32<>[4231]"},
    {"tensordot(i32[1 2], i32[3 4 5], a_axes=(), b_axes=())", "i32[[3 4 5] [6 8 10]]"},
    {"tensordot(f32<>[2], f32<>[3], a_axes=(), b_axes=())", "f32<>[6]"},
    {"tensordot(f32<2 0>[], f32<0 1>[], a_axes=(1), b_axes=(0))", "f32[[0] [0]]"},
    {"tensordot(f32[1 2], f32[1], a_axes=(0), b_axes=(0))", "SHAPE: tensordot"},
    {"tensordot(f32[1 2], f32[1 2], a_axes=(0), b_axes=())", "ARGUMENT: tensordot"},
    {"tensordot(f32[[1]], f32[[1]], a_axes=(0 0), b_axes=(0 1))", "ARGUMENT: tensordot"},

    {"vecdot(f32[[1 2] [3 4]], f32[1 10], axis=-1)", "f32[21 43]"},
    {"vecdot(f32[[1 2] [3 4]], f32[1 10], axis=0)", "f32[31 42]"},
    {"vecdot(f32[16777216 1 1], f32[1 1 1], axis=0)", "f32<>[16777218]"},
    {"vecdot(i32[2147483647 1], i32[1 1], axis=0)", "i32<>[-2147483648]"},
    {"vecdot(f32[], f32[], axis=0)", "f32<>[0]"},
    {"vecdot(f32[1 2], f32[1], axis=0)", "SHAPE: vecdot"},
    {"vecdot(f32[[1 2]], f32[1 2], axis=1)", "ARGUMENT: vecdot"},

    /* The normal distribution function is 0.841344746069 at 1. */
    {"gelu(f32[1 -1 0 20])", "~f32[0.841344746069 -0.158655253931 0 20]"},
    {"gelu(f32[inf nan 0x1.fffffep127 -0x1.fffffep127 -inf])", "f32[inf nan 0x1.fffffep127 -0 -0]"},

    {"softmax(f32[[1000 1000] [-inf -1000]], axis=-1)", "f32[[0.5 0.5] [0 1]]"},
    {"softmax(f32[[0 5] [1 5]], axis=0)", "~f32[[0.26894142137 0.5] [0.73105857863 0.5]]"},
    {"softmax(f32[[nan 1] [inf 1] [-inf -inf] [1 1]], axis=1)", "f32[[nan nan] [nan nan] [nan nan] [0.5 0.5]]"},
    /* In uint8, 0 - 255 would wrap. */
    {"softmax(u8[0 255], axis=0)", "f16[0 1]"},
    {"softmax(f32<2 0>[], axis=1)", "f32<2 0>[]"},
    {"softmax(f32<>[1], axis=0)", "ARGUMENT: softmax"},
    {"log_softmax(f32[1000 1000 -inf], axis=0)", "~f32[-0.69314718056 -0.69314718056 -inf]"},
    {"log_softmax(f32[0 -1000], axis=0)", "f32[0 -1000]"},
    {"log_softmax(f32[[nan 1] [inf 1] [-inf -inf]], axis=1)", "f32[[nan nan] [nan nan] [nan nan]]"},
    {"log_softmax(f32<0 2>[], axis=0)", "f32<0 2>[]"},
    {"log_softmax(f32[1], axis=1)", "ARGUMENT: log_softmax"},

    {"logsumexp(f32[[1000 1000] [1000 1000]])", "~f32<>[1001.38629436]"},
    {"logsumexp(f32[[inf 1] [-inf -inf] [nan inf] [-inf 3]], axes=(1), keepdims=true)", "f32[[inf] [-inf] [nan] [3]]"},
    {"logsumexp(f32<2 0>[], axes=(1))", "f32[-inf -inf]"},
    {"logsumexp(f32<>[3])", "f32<>[3]"},
    {"logsumexp(f32[1], axes=(0 0))", "ARGUMENT: logsumexp"},

    {"layer_norm(f32[[1 5] [7 7]], 1, 0, epsilon=12.0)", "f32[[-0.5 0.5] [0 0]]"},
    {"layer_norm(f32[[1 5] [9 3]], f32[2 3], f64[10 20], epsilon=0.0)", "f32[[8 23] [12 17]]"},
    /* Their mean is no float32. */
    {"layer_norm(f32[16777216 16777218], 1, 0, epsilon=0.0)", "f32[-1 1]"},
    {"layer_norm(f16[-1024 1024], 1, 0, epsilon=0.0)", "f16[-1 1]"},
    {"layer_norm(f32<2 0>[], 1, 0, epsilon=1.0)", "f32<2 0>[]"},
    {"layer_norm(f32[1 2], f32[[1 2] [3 4]], 0, epsilon=1.0)", "SHAPE: layer_norm"},
    {"layer_norm(f32[1 2], 1, 0, epsilon=-1.0)", "ARGUMENT: layer_norm"},
    {"layer_norm(f32<>[1], 1, 0, epsilon=1.0)", "ARGUMENT: layer_norm"},
    {NULL, NULL},
};
