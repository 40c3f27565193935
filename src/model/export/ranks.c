/* Dtypes and ranks, which ONNX demands for inputs and outputs, and which MXNet's symbols do not declare. */
#include "model/export/lowering.h"

#include <string.h>

static bool is_among(const nde_model_node *node, const char *names)
{
    const size_t length = strlen(node->type->name);
    for (const char *at = strstr(names, node->type->name); at; at = strstr(at + 1, node->type->name))
        if ((at == names || at[-1] == ' ') && (!at[length] || at[length] == ' '))
            return true;
    return false;
}

/* Of an input that lists extents or axes; 0 if it is not known. */
static int32_t length_of(const nde_tensor *list)
{
    const nde_model_node *producer = list->producer;
    return list->constant ? (int32_t)nde_lesser(list->constant->size, NDE_MAX_NDIM + 1)
           : producer && is_among(producer, "Shape") && producer->n_settings == 0 ? producer->inputs[0]->ndim
                                                                                  : 0;
}

static int32_t rank_of_result(const nde_model_node *node)
{
    nde_tensor *const *in = node->inputs;
    if (is_among(node, "Flatten Gemm"))
        return 2;
    if (is_among(node, "Shape Range"))
        return 1;
    if (is_among(node, "Reshape"))
        return length_of(in[1]);
    if (is_among(node, "Expand"))
        return (int32_t)nde_larger(in[0]->ndim, length_of(in[1]));
    if (is_among(node, "Squeeze Unsqueeze") && node->n_inputs > 1)
        return in[0]->ndim + (is_among(node, "Squeeze") ? -1 : 1) * length_of(in[1]);
    if (is_among(node, "Gather"))
        return in[0]->ndim + in[1]->ndim - 1;
    if (is_among(node, "ArgMax ArgMin"))
        return in[0]->ndim - !nde_int_setting(node, "keepdims");
    if (strncmp(node->type->name, "Reduce", strlen("Reduce")) == 0)
        return in[0]->ndim - (nde_int_setting(node, "keepdims") ? 0 : length_of(in[1]));
    int64_t most = 0;
    for (int32_t i = 0; i < (is_among(node, "CastLike Slice Tile") ? 1 : node->n_inputs); i++)
        most = in[i] ? nde_larger(most, in[i]->ndim) : most;
    return (int32_t)most - (is_among(node, "MatMul") && (in[0]->ndim == 1 || in[1]->ndim == 1));
}

static nde_dtype dtype_of_result(const nde_model_node *node)
{
    if (is_among(node, "Equal Less LessOrEqual Greater GreaterOrEqual IsNaN IsInf"))
        return NDE_BOOL;
    if (is_among(node, "Shape ArgMax ArgMin"))
        return NDE_INT64;
    if (is_among(node, "Cast"))
        return nde_dtype_of_onnx(nde_int_setting(node, "to"));
    return node->inputs[is_among(node, "Where CastLike")]->dtype;
}

void nde_infer_ranks(const nde_model_node *node)
{
    for (int32_t i = 0; i < node->n_outputs; i++) {
        nde_tensor *output = node->outputs[i];
        if (output && output->dtype == NDE_DEFAULT_DTYPE)
            output->dtype = dtype_of_result(node);
        if (output && output->ndim < 0)
            output->ndim = (int32_t)nde_larger(rank_of_result(node), 0);
    }
}

/* What a node needs of an input's rank, given what is needed of its result's; 0 if it does not say. */
static int32_t needed_rank(const nde_model_node *node, int32_t position, int32_t of_result)
{
    if (is_among(node, "mxnet.SequenceMask mxnet.SequenceLast mxnet.SequenceReverse"))
        return position == 1 ? 1 : 3;
    if (is_among(node, "mxnet.take"))
        return position == 1 && of_result && node->inputs[0]->ndim > 0 ? of_result - node->inputs[0]->ndim + 1 : 0;
    if (is_among(node, "mxnet.RNN"))
        return position == 1 ? 1 : 3;
    if (is_among(node, "Conv ConvTranspose"))
        return position == 0 ? node->inputs[1]->ndim : 0;
    if (is_among(node, "MaxPool AveragePool mxnet.Pooling"))
        return 2 + nde_ints_setting(node, is_among(node, "mxnet.Pooling") ? "kernel" : "kernel_shape").count;
    if (is_among(node,
                 "LRN Resize DepthToSpace SpaceToDepth mxnet.AdaptiveAvgPooling2D GlobalAveragePool GlobalMaxPool"))
        return 4;
    if (is_among(node, "Transpose") && node->n_settings > 0)
        return nde_ints_setting(node, "perm").count;
    if (is_among(node, "Pad"))
        return length_of(node->inputs[1]) / 2;
    const bool keeps_rank =
        is_among(node, "Add Sub Mul Div Sum Max Min Concat") ||
        (position == 0 &&
         is_among(node, "Identity mxnet.BlockGrad Cast Clip Relu LeakyRelu Sigmoid Tanh Slice Split MatMul "
                        "mxnet.SwapAxis BatchNormalization LayerNormalization InstanceNormalization"));
    return keeps_rank ? of_result : 0;
}

void nde_guess_inputs(nde_scope *s, nde_form *form)
{
    int32_t *needed = nde_form_allocate(s, form, nde_form_tensor_count(form), sizeof *needed);
    for (const nde_model_node *node = needed ? form->last : NULL; node; node = node->previous)
        for (int32_t i = 0; i < node->n_inputs; i++)
            if (node->inputs[i] && !needed[node->inputs[i]->id])
                needed[node->inputs[i]->id] = (int32_t)nde_clamp(
                    needed_rank(node, i, node->outputs[0] ? needed[node->outputs[0]->id] : 0), 0, NDE_MAX_NDIM);
    for (int32_t i = 0; needed && i < form->n_inputs; i++) {
        nde_tensor *input = form->inputs[i];
        input->dtype = input->dtype == NDE_DEFAULT_DTYPE ? NDE_FLOAT32 : input->dtype;
        input->ndim = input->ndim >= 0 ? input->ndim : needed[input->id] ? needed[input->id] : 2;
    }
}
