/* Our layers and activations, where model/graph_nodes.c has no single node for them. */
#include "model/export/recorded.h"

#include <math.h>

static nde_tensor *log_softmax(nde_lowering *l)
{
    return NODE(l, "LogSoftmax", OF(operand(l, 0)), WITH(AN_INT("axis", attribute(l, "axis").integer)));
}

static nde_tensor *silu(nde_lowering *l)
{
    nde_tensor *x = operand(l, 0);
    return OP(l, "Mul", x, OP(l, "Sigmoid", x));
}

static nde_tensor *softplus(nde_lowering *l)
{
    nde_tensor *x = operand(l, 0), *beta = NUMBER(l, attribute(l, "beta").real, x);
    return OP(l, "Div", OP(l, "Softplus", OP(l, "Mul", x, beta)), beta);
}

static nde_tensor *celu(nde_lowering *l)
{
    nde_tensor *x = operand(l, 0), *alpha = NUMBER(l, attribute(l, "alpha").real, x);
    nde_tensor *below = OP(l, "Mul", alpha, nde_lowered_formula(l, "expm1", OP(l, "Div", x, alpha), NULL));
    return OP(l, "Where", OP(l, "Greater", x, NUMBER(l, 0, x)), x, below);
}

static nde_tensor *selu(nde_lowering *l)
{
    return NODE(l, "Selu", OF(operand(l, 0)),
                WITH(A_FLOAT("alpha", attribute(l, "alpha").real), A_FLOAT("gamma", attribute(l, "gamma").real)));
}

static nde_tensor *sloped_relu(nde_lowering *l)
{
    nde_tensor *x = operand(l, 0);
    return OP(l, "Where", OP(l, "Greater", x, NUMBER(l, 0, x)), x, OP(l, "Mul", x, operand(l, 1)));
}

static nde_tensor *einsum(nde_lowering *l)
{
    const int32_t count = l->node->n_inputs;
    nde_tensor **operands = (nde_tensor **)nde_form_allocate(l->scope, l->form, count, sizeof(nde_tensor *));
    for (int32_t i = 0; operands && i < count; i++)
        operands[i] = operand(l, i);
    return result_of(l)->dtype == NDE_BOOL ? NULL
                                           : NODE(l, "Einsum", .inputs = operands, .n_inputs = count,
                                                  WITH(A_STRING("equation", attribute(l, "equation").string)));
}

static nde_tensor *adaptive_avg_pool(nde_lowering *l)
{
    return nde_lowered_adaptive_average(l, operand(l, 0), list_attribute(l, "sizes"));
}

/* A list of ours may have one number for all axes, or none. */
static nde_setting for_each_axis(const nde_lowering *l, const char *setting, const char *name, int64_t otherwise,
                                 int64_t *room)
{
    const nde_integers given = list_attribute(l, name);
    const int32_t n_axes = l->in[0]->ndim - 2;
    for (int32_t i = 0; i < n_axes; i++)
        room[i] = given.count > 0 ? given.items[given.count == 1 ? 0 : i] : otherwise;
    return SOME_INTS(setting, room, n_axes);
}

static nde_tensor *conv_transpose(nde_lowering *l)
{
    const nde_integers given = list_attribute(l, "padding");
    const int32_t n_axes = l->in[0]->ndim - 2, count = l->node->n_inputs;
    int64_t room[4][NDE_MAX_NDIM];
    for (int32_t i = 0; i < 2 * n_axes; i++)
        room[0][i] = given.count <= 0 ? 0
                                      : given.items[given.count == 1        ? 0
                                                    : given.count == n_axes ? i % n_axes
                                                                            : 2 * (i % n_axes) + i / n_axes];
    nde_tensor *inputs[] = {operand(l, 0), operand(l, 1), count > 2 ? operand(l, 2) : NULL};
    return NODE(l, "ConvTranspose", .inputs = inputs, .n_inputs = count,
                WITH(SOME_INTS("pads", room[0], 2 * n_axes), for_each_axis(l, "strides", "stride", 1, room[1]),
                     for_each_axis(l, "dilations", "dilation", 1, room[2]),
                     for_each_axis(l, "output_padding", "output_padding", 0, room[3]),
                     AN_INT("group", attribute(l, "groups").integer)));
}

/* ---- Norms, in float32 at least ---- */

static nde_tensor *wide_operand(nde_lowering *l, int32_t position)
{
    return nde_lowered_cast(l, l->in[position], nde_without_halves(result_of(l)->dtype));
}

static nde_tensor *over_root(nde_lowering *l, nde_tensor *x, nde_tensor *mean_square)
{
    return OP(l, "Div", x, OP(l, "Sqrt", OP(l, "Add", mean_square, NUMBER(l, attribute(l, "epsilon").real, x))));
}

/* Along the last axis. */
static nde_tensor *normalized(nde_lowering *l, nde_tensor *x, bool centres)
{
    const uint64_t last = UINT64_C(1) << nde_lowered_axis(l, x, -1);
    x = centres ? OP(l, "Sub", x, nde_lowered_reduce(l, "ReduceMean", x, last, true)) : x;
    return over_root(l, x, nde_lowered_reduce(l, "ReduceMean", OP(l, "Mul", x, x), last, true));
}

static nde_tensor *rms_norm(nde_lowering *l)
{
    return OP(l, "Mul", normalized(l, wide_operand(l, 0), false), wide_operand(l, 1));
}

static nde_tensor *layer_norm(nde_lowering *l)
{
    return OP(l, "Add", OP(l, "Mul", normalized(l, wide_operand(l, 0), true), wide_operand(l, 1)), wide_operand(l, 2));
}

static nde_tensor *by_channel(nde_lowering *l, int32_t position)
{
    nde_tensor *vector = wide_operand(l, position);
    return nde_lowered_unsqueeze(l, vector, 0, vector->ndim ? l->in[0]->ndim - 2 : 0);
}

static nde_tensor *batch_norm(nde_lowering *l)
{
    nde_tensor *y = over_root(l, OP(l, "Sub", wide_operand(l, 0), by_channel(l, 1)), by_channel(l, 2));
    return OP(l, "Add", OP(l, "Mul", y, by_channel(l, 3)), by_channel(l, 4));
}

static nde_tensor *group_norm(nde_lowering *l)
{
    nde_tensor *x = wide_operand(l, 0);
    nde_tensor *y = normalized(l, OP(l, "Reshape", x, INTS(l, 0, attribute(l, "groups").integer, -1)), true);
    return OP(l, "Add", OP(l, "Mul", OP(l, "Reshape", y, OP(l, "Shape", x)), by_channel(l, 1)), by_channel(l, 2));
}

/* ---- Attention ---- */

enum { Q, K, V, MASK };

static nde_tensor *for_each_head(nde_lowering *l, int32_t position)
{
    const nde_tensor *q = l->in[Q], *own = l->in[position];
    nde_tensor *x = wide_operand(l, position);
    if (q->ndim < 3 || own->ndim < 3 ||
        (q->shape[q->ndim - 3] != NDE_OPEN && q->shape[q->ndim - 3] == own->shape[own->ndim - 3]))
        return x;
    nde_tensor *group = OP(l, "Div", nde_lowered_extent(l, l->in[Q], -3), nde_lowered_extent(l, x, -3));
    return NODE(l, "Gather", OF(x, OP(l, "Div", nde_lowered_positions(l, l->in[Q], -3), group)),
                WITH(AN_INT("axis", -3)));
}

static nde_tensor *masked(nde_lowering *l, nde_tensor *scores)
{
    nde_tensor *unseen = NUMBER(l, -INFINITY, scores);
    if (l->node->n_inputs > MASK)
        scores = l->in[MASK]->dtype == NDE_BOOL
                     ? OP(l, "Where", nde_lowered_cast(l, l->in[MASK], NDE_BOOL), scores, unseen)
                     : OP(l, "Add", scores, wide_operand(l, MASK));
    if (!attribute(l, "causal").integer)
        return scores;
    nde_tensor *lead = OP(l, "Sub", nde_lowered_extent(l, l->in[K], -2), nde_lowered_extent(l, l->in[Q], -2));
    nde_tensor *last = nde_lowered_unsqueeze(l, OP(l, "Add", nde_lowered_positions(l, l->in[Q], -2), lead), 0, 1);
    return OP(l, "Where", OP(l, "LessOrEqual", nde_lowered_positions(l, l->in[K], -2), last), scores, unseen);
}

static nde_tensor *attention(nde_lowering *l)
{
    nde_tensor *q = wide_operand(l, Q);
    const double scale = attribute(l, "scale").real;
    q = isnan(scale) ? OP(l, "Div", q, OP(l, "Sqrt", nde_lowered_cast(l, nde_lowered_extent(l, q, -1), q->dtype)))
                     : OP(l, "Mul", q, NUMBER(l, scale, q));
    nde_tensor *plain = OP(l, "MatMul", q, nde_lowered_swap(l, for_each_head(l, K), -1, -2));
    const bool masks = l->node->n_inputs > MASK || attribute(l, "causal").integer;
    nde_tensor *scores = masks ? masked(l, plain) : plain, *weights = OP(l, "Softmax", scores);
    if (masks) {
        nde_tensor *most =
            nde_lowered_reduce(l, "ReduceMax", scores, UINT64_C(1) << nde_lowered_axis(l, scores, -1), true);
        weights = OP(l, "Where", OP(l, "Equal", most, NUMBER(l, -INFINITY, q)), NUMBER(l, 0, q), weights);
    }
    return OP(l, "MatMul", weights, for_each_head(l, V));
}

const nde_lowering_rule nde_operator_layer_lowerings[] = {
    {"log_softmax", log_softmax, NULL},
    {"silu", silu, NULL},
    {"softplus", softplus, NULL},
    {"celu", celu, NULL},
    {"selu", selu, NULL},
    {"sloped_relu", sloped_relu, NULL},
    {"einsum", einsum, NULL},
    {"adaptive_avg_pool", adaptive_avg_pool, NULL},
    {"conv_transpose", conv_transpose, NULL},
    {"rms_norm", rms_norm, NULL},
    {"layer_norm", layer_norm, NULL},
    {"batch_norm", batch_norm, NULL},
    {"group_norm", group_norm, NULL},
    {"attention", attention, NULL},
    {0},
};
