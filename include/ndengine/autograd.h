/* Gradients of ordinary code.
 *
 *     nde_attach_grad(s, w, NDE_GRAD_WRITE);
 *     nde_set_recording(s, NDE_RECORDING);
 *     nde_array *loss = nde_sum(s, nde_square(s, nde_matmul(s, x, w)), NDE_ALL_AXES, false);
 *     nde_set_recording(s, NDE_NOT_RECORDING);
 *     nde_backward(s, loss);
 *     nde_array *gradient = nde_grad_of(s, w);
 *
 * An array is tracked if it has a gradient attached, or was computed from a tracked one while its scope was recording.
 * A view is tracked with its base; nde_stop_gradient gives one that is not. The calls that made an array are its tape,
 * which lives as long as the array and sees values as of each call. A write while recording is differentiated, through
 * any view. Any other write changes the elements, and leaves the tape as it is.
 */
#ifndef NDENGINE_AUTOGRAD_H
#define NDENGINE_AUTOGRAD_H

#include <ndengine/types.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- A scope's modes. Each setter returns the earlier mode, and works even if the scope holds an error. ---- */

typedef int32_t nde_recording_mode;
enum {
    NDE_NOT_RECORDING = 0,
    NDE_RECORDING = 1,
    NDE_PAUSED = 2 /* not recording, and even the views made meanwhile are not tracked */
};
nde_recording_mode nde_set_recording(nde_scope *s, nde_recording_mode mode);
bool nde_is_recording(const nde_scope *s);

/* For layers that differ in training, such as dropout. It starts off, and nde_set_recording does not change it. */
bool nde_set_training(nde_scope *s, bool is_training);
bool nde_is_training(const nde_scope *s);

/* ---- Attached gradients ---- */

enum {
    NDE_GRAD_WRITE = 0, /* each backward pass that reaches the array replaces its gradient */
    NDE_GRAD_ADD = 1,   /* or adds to it */
    NDE_GRAD_NULL = 2,  /* takes the attachment off again */
    /* With either of the first two. Otherwise an array that is used only as an embedding (its rows taken, or multiplied
     * by a sparse array on its left) gets a row-sparse gradient, whose rows may repeat. */
    NDE_GRAD_DENSE = 4
};

/* Asks for the gradient of x, a dense float array, and forgets any gradient and tape that it had. This changes the
 * handle, which no other thread may be using. Views that were made before are not tracked. */
nde_status nde_attach_grad(nde_scope *s, nde_array *x, uint32_t flags);

/* 1 or 0; -1 for NULL. */
int32_t nde_is_attached(const nde_array *x);
int32_t nde_is_tracked(const nde_array *x);

/* The gradient, in x's shape and dtype and on its device. A dense one is row-major and shares no memory, and a later
 * pass leaves it as it is. It may not have been computed yet, and is marked if the loss or any work on the way failed.
 *
 * NULL without an error if there is none: nothing is attached, or no pass has reached x. If the last pass itself
 * failed half way, so does this call, with that status. */
nde_array *nde_grad_of(nde_scope *s, nde_array *x);

/* Replaces the gradient of an attached array with a dense or row-sparse one, without a copy. NULL leaves none. */
nde_status nde_set_grad(nde_scope *s, nde_array *x, nde_array *gradient);

/* How many backward passes have reached x, so that a gradient can be told from a stale one. 0 if none is attached. */
int64_t nde_grad_count(const nde_array *x);

/* Has each backward pass call `hook`, on its own thread and with its scope, as soon as nde_grad_of gives x's new
 * gradient: so before the earlier layers' work is queued. The order depends on the recorded calls alone. Handles that
 * the hook leaves in the scope are released, and an error there ends the pass. An array has one hook; NULL removes it.
 */
typedef void (*nde_grad_hook)(nde_scope *s, void *context);
nde_status nde_on_grad(nde_scope *s, nde_array *x, nde_grad_hook hook, void *context);

/* ---- Going back. These queue work and return, as operators do. ---- */

/* Gives each attached array that `loss`, of one element, depends on its gradient, and frees the tape on the way.
 *
 * Nothing changes if the loss is not tracked or its tape has been freed (NDE_ERROR_ARGUMENT), or if an operator on the
 * way has no gradient (NDE_ERROR_UNSUPPORTED). */
nde_status nde_backward(nde_scope *s, nde_array *loss);

enum {
    NDE_RETAIN_GRAPH = 1, /* keeps the tape, for another pass */
    NDE_CREATE_GRAPH = 2  /* records the pass, so that its gradients have gradients; give both flags for that */
};

/* The same for the sum of several heads, each weighted by an array of its shape. `head_grads`, or any of them, may be
 * NULL for heads of one element. */
nde_status nde_backward_from(nde_scope *s, nde_array *const *heads, nde_array *const *head_grads, int32_t n_heads,
                             uint32_t flags);

/* The same, but returns dense gradients for `variables` and changes no attached one. Each is an attached array or the
 * result of a recorded call, and gets zeros if no head depends on it. */
nde_status nde_gradients(nde_scope *s, nde_array *const *heads, nde_array *const *head_grads, int32_t n_heads,
                         nde_array *const *variables, int32_t n_variables, uint32_t flags, nde_array **grads);

/* ---- A gradient of your own ---- */

typedef struct nde_custom_call {
    nde_array *const *inputs;
    int32_t n_inputs;
    nde_array *const *outputs; /* computed from the inputs in any way, most often while paused */
    int32_t n_outputs;
    nde_array *const *saved; /* `backward` sees these as they are now */
    int32_t n_saved;

    /* Given the gradient of each output, stores that of each input in `grads`, or leaves NULL for zeros. It reports an
     * error in the scope or by its status. Written with operators on saved inputs and outputs, it has gradients too. */
    nde_status (*backward)(nde_scope *s, nde_array *const *upstreams, nde_array *const *saved, nde_array **grads,
                           void *context);
    /* May be NULL. Called exactly once, on any thread, even if nde_custom_gradient fails. */
    void (*release)(void *context);
    void *context;
} nde_custom_call;

/* Stores a view of each output, all dense, in `results`. While recording, their gradient goes through `backward`. */
nde_status nde_custom_gradient(nde_scope *s, const nde_custom_call *call, nde_array **results);

#ifdef __cplusplus
}
#endif

#endif
