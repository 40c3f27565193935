/* Trained models: ONNX and MXNet files, and our own graphs.
 *
 *     nde_model *model = nde_model_load(s, "resnet18.onnx", NULL);
 *     nde_array *scores;
 *     nde_model_run(s, model, (const char *[]){"image"}, &image, 1, &scores, 1);
 *     nde_read(s, nde_softmax(s, scores, -1), out, 1000, NDE_FLOAT32);
 *
 * A model belongs to its scope, like an array, and is on the device that the scope had at loading. Any threads may run
 * it at once, with scopes of its engine. A program that loads one links with -lprotobuf-nanopb too, beside the
 * libraries of files.h.
 */
#ifndef NDENGINE_MODEL_H
#define NDENGINE_MODEL_H

#include <ndengine/types.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct nde_model nde_model;

/* ---- Loading ---- */

/* Start from NDE_MODEL_OPTIONS_INIT. Nothing in it is needed after the call. */
typedef struct nde_model_options {
    size_t size;

    /* An MXNet model's .params, as a path or as bytes. Default: the file beside the model's. */
    const char *params_path;
    const void *params;
    size_t params_size;

    /* Where an ONNX model's external weights are. Default: the model's folder; a model in memory has none. */
    const char *weights_folder;

    /* Optimisations to leave out: see nde_model_pass_name. "all" stands for every one. */
    const char *const *disabled_passes;
    int32_t n_disabled_passes;
} nde_model_options;

/* clang-format off */
#define NDE_MODEL_OPTIONS_INIT {sizeof(nde_model_options), NULL, NULL, 0, NULL, NULL, 0}
/* clang-format on */

/* Recognises a file by its content. `options` may be NULL.
 *
 * A model that needs what the library lacks is NDE_ERROR_UNSUPPORTED, and the message lists every such operator,
 * attribute and dtype. A damaged one is NDE_ERROR_FORMAT, and a failure of the system NDE_ERROR_IO. */
nde_model *nde_model_load(nde_scope *s, const char *path, const nde_model_options *options);

/* The same for a file's bytes, which are free again on return. */
nde_model *nde_model_from_memory(nde_scope *s, const void *bytes, size_t size, const nde_model_options *options);

/* It copies the graph's parameters and constants as they are at the call, so later writes to them do not reach it: see
 * nde_model_parameter. An output without a name is "output0", and so on by its position. Two inputs of one name are
 * NDE_ERROR_AMBIGUOUS. A sparse input or result stays sparse. */
nde_model *nde_model_from_graph(nde_scope *s, nde_graph *graph, const nde_model_options *options);

/* A model with the same weights, whose outputs are the named tensors, or else the first outputs of the named nodes.
 * It lists only the inputs that those need, and passes over a value for any other. An unknown name is
 * NDE_ERROR_NOT_FOUND, and one that several nodes have NDE_ERROR_AMBIGUOUS. */
nde_model *nde_model_with_outputs(nde_scope *s, nde_model *model, const char *const *names, int32_t count);

/* A model of its own, with copies of the given arrays for the named parameters, and of the others as they are now. An
 * array has its parameter's dtype, but may have another shape, as a classifier's last layer has for new classes. The
 * outputs' extents are then open, and a run finds out whether the shapes fit. */
nde_model *nde_model_with_parameters(nde_scope *s, nde_model *model, const char *const *names, nde_array *const *arrays,
                                     int32_t count);

/* As nde_retain and nde_release. */
nde_model *nde_model_retain(nde_model *model);
void nde_model_release(nde_model *model);

/* ---- Running ---- */

/* Queues the model's work, and waits only where a shape, a branch or a loop depends on data. `n_outputs` is the model's
 * number of them. The outputs are new, writable arrays on the model's device; after an error they are NULL.
 *
 * Each value is dense, on the model's device or the CPU, and has its input's dtype and shape; a weak scalar takes the
 * dtype. With NULL for `names`, the values are in the inputs' order. The error for an input that is missing, unknown,
 * repeated or mistyped says what was expected.
 *
 * The function of nde_set_interrupt is also asked between the turns of a loop, so it can end one that would not.
 *
 * While the scope is recording, the outputs have gradients in any tracked inputs and parameters. The run is still one
 * of inference: batch norms use their stored statistics, and dropout does nothing. */
nde_status nde_model_run(nde_scope *s, nde_model *model, const char *const *names, nde_array *const *values,
                         int32_t n_inputs, nde_array **outputs, int32_t n_outputs);

/* Told the time of one node of the optimised model. A branch or a loop is one node. The strings last for the call. */
typedef void (*nde_model_timing_fn)(void *context, const char *node_name, const char *operator_name, double seconds);

/* A run that waits after each node, reports its time, and drops the outputs. Element-wise nodes do not fuse in it, so
 * the times add up to more than a plain run's. */
nde_status nde_model_profile(nde_scope *s, nde_model *model, const char *const *names, nde_array *const *values,
                             int32_t n_inputs, nde_model_timing_fn report, void *context);

/* ---- Saving ---- */

/* Start from NDE_MODEL_SAVE_OPTIONS_INIT. */
typedef struct nde_model_save_options {
    size_t size;
    bool external_weights; /* even if the model would fit one file */
} nde_model_save_options;

/* clang-format off */
#define NDE_MODEL_SAVE_OPTIONS_INIT {sizeof(nde_model_save_options), false}
/* clang-format on */

/* Writes ONNX, with the parameters as they are now and without the optimisations. `options` may be NULL. Past ONNX's
 * limit of 2 GiB, the weights go to a second file, whose name is the path's with ".data" after it. As with nde_save, a
 * failure or the end of the process leaves an old model whole.
 *
 * A model from ONNX keeps all else that its file had. Any other is written in operator set 20; if that lacks some of
 * its operators, the error is NDE_ERROR_UNSUPPORTED and lists them. ONNX needs a dtype and a rank for each input and
 * output. Where the model does not say, they are those of its last run, so run it first if an error asks for that. */
nde_status nde_model_save(nde_scope *s, nde_model *model, const char *path, const nde_model_save_options *options);

/* ---- Asking. For NULL, or a position out of range, these give -1 or NULL. Pointers last as long as the model. ---- */

/* An input, an output or a parameter, as the file declares it. */
typedef struct nde_model_tensor_info {
    const char *name;
    nde_dtype dtype;                 /* NDE_DEFAULT_DTYPE if it is not declared */
    int32_t ndim;                    /* -1 if it is not declared */
    const int64_t *shape;            /* an extent may be NDE_OPEN */
    const char *const *extent_names; /* one for each axis: such as "batch", or NULL */
} nde_model_tensor_info;

/* A node as the file has it, before any optimisation. Those inside branches and loops are not listed. */
typedef struct nde_model_node_info {
    const char *name; /* may be "" */
    const char *operator_name;
    int32_t n_outputs;
    const char *const *output_names; /* "" for one that is left out */
} nde_model_node_info;

int32_t nde_model_input_count(const nde_model *model);
const nde_model_tensor_info *nde_model_input(const nde_model *model, int32_t position);
int32_t nde_model_output_count(const nde_model *model);
const nde_model_tensor_info *nde_model_output(const nde_model *model, int32_t position);
int32_t nde_model_node_count(const nde_model *model);
const nde_model_node_info *nde_model_node_at(const nde_model *model, int32_t position);
int32_t nde_model_parameter_count(const nde_model *model);
const nde_model_tensor_info *nde_model_parameter_at(const nde_model *model, int32_t position);

/* 1 for a parameter that training may change, and 0 for integers, scalars, a batch norm's statistics, and settings such
 * as a clip's bounds. */
int32_t nde_model_is_trainable(const nde_model *model, int32_t position);

/* A stored weight's own array, or else NDE_ERROR_NOT_FOUND. Later runs see what is written to it, as do those of the
 * models that nde_model_with_outputs relates to this one. So from now on it is neither folded nor packed: the next run
 * optimises the model again, and runs may be slower. */
nde_array *nde_model_parameter(nde_scope *s, nde_model *model, const char *name);

/* Writes the optimised model, a node to a line. The buffer and the result are as for nde_format. */
int64_t nde_model_describe(nde_scope *s, nde_model *model, char *buffer, int64_t capacity);

/* The optimisations, in the order that they are applied; NULL after the last. */
const char *nde_model_pass_name(int32_t position);

#ifdef __cplusplus
}
#endif

#endif
