/* Optimisers: SGD with momentum, Adam and AdamW, with PyTorch's results.
 *
 *     nde_optimizer_options options = NDE_OPTIMIZER_OPTIONS_INIT;
 *     options.lr = 3e-4;
 *     nde_optimizer *adam = nde_adam(s, parameters, count, &options);
 *     ...record a loss, and call nde_backward...
 *     nde_optimizer_step(s, adam);
 *
 * An optimiser belongs to its scope, like an array, and keeps its parameters alive. One thread at a time uses it.
 */
#ifndef NDENGINE_OPTIM_H
#define NDENGINE_OPTIM_H

#include <ndengine/distributed.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct nde_optimizer nde_optimizer;

/* Start from NDE_OPTIMIZER_OPTIONS_INIT, or for AdamW from NDE_ADAMW_OPTIONS_INIT, whose weight decay is 0.01.
 * Nothing in it is needed after the call. A setting that is out of range, or that another method owns and is not at its
 * default, is NDE_ERROR_ARGUMENT. */
typedef struct nde_optimizer_options {
    size_t size;
    double lr;
    double weight_decay;

    /* If above 0, the gradients are scaled so that the Euclidean norm of them all is at most this, and a step whose
     * norm is NaN or infinite is refused. INFINITY only checks. The gradients' arrays do not change. */
    double max_norm;

    double beta1, beta2, eps;   /* Adam's and AdamW's */
    double momentum, dampening; /* SGD's, as are the next two */
    bool nesterov;
    bool lazy_update; /* momentum moves only the rows that a row-sparse gradient has */

    /* One for each parameter, for messages and saved states. Default: "0", "1", ... */
    const char *const *names;

    /* May be NULL. Making the optimiser gives every rank the parameters of rank 0, and a step uses the mean of the
     * ranks' gradients, where one that is missing counts as zeros. Both are collectives: if one rank fails, or the
     * ranks' settings differ, all are refused. */
    nde_group *group;
} nde_optimizer_options;

/* clang-format off */
#define NDE_OPTIMIZER_OPTIONS(weight_decay) \
    {sizeof(nde_optimizer_options), 1e-3, weight_decay, 0, 0.9, 0.999, 1e-8, 0, 0, false, false, NULL, NULL}
/* clang-format on */
#define NDE_OPTIMIZER_OPTIONS_INIT NDE_OPTIMIZER_OPTIONS(0)
#define NDE_ADAMW_OPTIONS_INIT NDE_OPTIMIZER_OPTIONS(0.01)

/* The parameters are dense, writable arrays of floats, on any devices, and no two overlap. `options` may be NULL.
 *
 * A 16-bit parameter has float32 state, with a float32 copy of itself, so that small updates add up. Where something
 * else has written to the parameter, the copy follows. */
nde_optimizer *nde_sgd(nde_scope *s, nde_array *const *parameters, int32_t count, const nde_optimizer_options *options);
nde_optimizer *nde_adam(nde_scope *s, nde_array *const *parameters, int32_t count,
                        const nde_optimizer_options *options);
nde_optimizer *nde_adamw(nde_scope *s, nde_array *const *parameters, int32_t count,
                         const nde_optimizer_options *options);

/* As nde_retain and nde_release. */
nde_optimizer *nde_optimizer_retain(nde_optimizer *optimizer);
void nde_optimizer_release(nde_optimizer *optimizer);

/* ---- Stepping ---- */

/* Updates each parameter in place, from the gradient that is attached to it. It is never recorded. A parameter
 * without a gradient is left alone, as is one whose gradient is from a pass before the last step. But if no
 * pass has run and no gradient has been set since, it uses that step's gradients again.
 *
 * It waits until it knows that no gradient has failed, and then queues the update. If one has, that is this call's
 * error, and no parameter, state or count changes: clear the error, and go on with the next batch.
 *
 * A row-sparse gradient updates only its rows and their state, as in PyTorch's SparseAdam. But SGD's momentum moves
 * every row, as PyTorch's does, unless `lazy_update` is set. */
nde_status nde_optimizer_step(nde_scope *s, nde_optimizer *optimizer);

/* The same from gradients that were made in another way, such as by a graph. Each has its parameter's shape, dtype and
 * device, or is NULL, which leaves that parameter and its state alone. */
nde_status nde_optimizer_step_with(nde_scope *s, nde_optimizer *optimizer, nde_array *const *gradients, int32_t count);

/* Takes the gradients off, and leaves the attachments. Only those that are attached with NDE_GRAD_ADD need it. */
nde_status nde_optimizer_zero_grad(nde_scope *s, nde_optimizer *optimizer);

/* For the steps that follow. */
nde_status nde_optimizer_set_lr(nde_scope *s, nde_optimizer *optimizer, double lr);

/* Gives one parameter these multiples of the rate and of the weight decay. Both start as 1. */
nde_status nde_optimizer_set_scales(nde_scope *s, nde_optimizer *optimizer, int32_t position, double lr,
                                    double weight_decay);

/* None of these waits. For NULL they give -1. */
double nde_optimizer_lr(const nde_optimizer *optimizer);
int64_t nde_optimizer_step_count(const nde_optimizer *optimizer);   /* refused steps do not count */
double nde_optimizer_gradient_norm(const nde_optimizer *optimizer); /* the last one measured for max_norm, or -1 */

/* ---- Checkpoints. A program that uses these links with the libraries of files.h. ---- */

/* Writes the parameters, the state, the counts and the settings as one .safetensors file, in the way of nde_save: a
 * failure leaves an old file whole. */
nde_status nde_optimizer_save(nde_scope *s, nde_optimizer *optimizer, const char *path);

/* Restores all of those, so that the steps that follow are those of the run that saved them, bit for bit.
 *
 * A file that is damaged, or is of another method or other parameters, is NDE_ERROR_FORMAT, and the message names what
 * differs. After an error nothing has changed. */
nde_status nde_optimizer_load(nde_scope *s, nde_optimizer *optimizer, const char *path);

#ifdef __cplusplus
}
#endif

#endif
