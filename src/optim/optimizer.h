/* An optimiser is its settings, and a slot for each parameter. */
#ifndef NDE_OPTIM_OPTIMIZER_H
#define NDE_OPTIM_OPTIMIZER_H

#include "autograd/tape/attach.h"
#include "ops/core/op.h"

#include <ndengine/optim.h>

typedef enum { NDE_SGD, NDE_ADAM, NDE_ADAMW } nde_method;

typedef struct nde_optimizer_slot {
    char *name;
    nde_array *parameter;
    nde_array *state; /* (planes, size), as the update primitive has it; NULL if there is none */
    int64_t n_steps;  /* those that had a gradient for it */
    double lr_scale, decay_scale;
    nde_grad_version seen; /* at the last step */
    bool is_passed_over;   /* by that step */
} nde_optimizer_slot;

struct nde_optimizer {
    nde_object object;
    nde_engine *engine;
    nde_method method;
    nde_optimizer_options options; /* without the names */
    int64_t n_steps;
    int64_t seen_gradients; /* the engine's n_gradients at the last step */
    double gradient_norm;
    int32_t count;
    const nde_storage **storages; /* of the parameters, by address */
    nde_optimizer_slot slots[];
};

/* A gradient as the update primitive takes it. `values` is NULL for none, and the others for a dense one. */
typedef struct nde_gradient_parts {
    nde_array *values, *rows, *order;
} nde_gradient_parts;

/* ---- optimizer.c ---- */

const char *nde_method_name(nde_method method);

/* The first check of a call on an optimiser. */
bool nde_check_optimizer(nde_scope *s, const char *call, const nde_optimizer *optimizer);

/* These leave `call` out of their errors. */
bool nde_check_settings(nde_scope *s, nde_method method, const nde_optimizer_options *options);
bool nde_check_factor(nde_scope *s, const char *what, double value);

int32_t nde_count_moments(nde_method method, const nde_optimizer_options *options);
bool nde_lies_in_a_parameter(const nde_optimizer *optimizer, const nde_array *a);

/* ---- ranks.c. Without a group of several, these do nothing. ---- */

/* Gives every rank the error of any. A rank that has failed calls it in place of either function below. */
void nde_poll_ranks(nde_scope *s, nde_group *group);

void nde_share_parameters(nde_scope *s, const nde_optimizer *optimizer, nde_array *const *parameters);

/* As nde_average_gradients. If it gives true, the ranks must be polled before the update. */
bool nde_share_gradients(nde_scope *s, const nde_optimizer *optimizer, nde_array **gradients, bool are_stale);

/* ---- readiness.c ---- */

/* Waits until it is known whether an array's writes have failed, which on a GPU is long before they end, and reports
 * that. Passes over NULL. */
bool nde_await_soundness(nde_scope *s, const nde_array *a);

/* ---- norm.c ---- */

/* Waits. */
double nde_norm_of_gradients(nde_scope *s, const nde_gradient_parts *gradients, int32_t count);

/* ---- update.c ---- */

/* Queues the update for the slot's step number n_steps, counting from 1. */
void nde_update_parameter(nde_scope *s, const nde_optimizer *optimizer, const nde_optimizer_slot *slot,
                          const nde_gradient_parts *gradient, double gradient_scale);

#endif
