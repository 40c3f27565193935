/* One parameter's update: each method as factors of the update primitive, and the job that applies them. */
#include "backend/primitives/update.h"

#include "optim/optimizer.h"

#include <float.h>
#include <ndengine/ndengine.h>

static const nde_primitive dense_primitive = {.name = "update",
                                              .cpu = nde_cpu_update,
                                              .cuda = nde_cuda_update,
                                              .element_cost = 3,
                                              .touches = NDE_TOUCHES_VIEWS,
                                              .reads_output = true};

static const nde_primitive rows_primitive = {.name = "update_rows",
                                             .cpu = nde_cpu_update,
                                             .cuda = nde_cuda_update,
                                             .element_cost = 6,
                                             .reads_output = true,
                                             .trusts_inputs = true};

static void choose_sgd(nde_update_factors_f64 *f, const nde_optimizer_options *o, int64_t step)
{
    f->keep_first = o->momentum;
    f->gain_first = step == 1 ? 1 : 1 - o->dampening;
    f->look_ahead = o->nesterov ? o->momentum : 0;
}

/* PyTorch's SparseAdam adds eps before it corrects the second moment, and its Adam afterwards. */
static void choose_adam(nde_update_factors_f64 *f, const nde_optimizer_options *o, int64_t step, bool is_sparse)
{
    f->rate /= 1 - pow(o->beta1, (double)step);
    f->gain_first = 1 - o->beta1;
    f->keep_second = o->beta2;
    f->gain_second = 1 - o->beta2;
    f->root_scale = 1 / sqrt(1 - pow(o->beta2, (double)step));
    f->epsilon = o->eps * (is_sparse ? f->root_scale : 1);
}

static nde_updating updating_for(const nde_optimizer *optimizer, const nde_optimizer_slot *slot, bool is_sparse,
                                 double gradient_scale)
{
    /* Beside a smaller eps, even a subnormal moment could count. */
    static const double least_masking_eps = 1e-12;
    const nde_optimizer_options *o = &optimizer->options;
    const double rate = o->lr * slot->lr_scale, decay = o->weight_decay * slot->decay_scale;
    const bool decouples = optimizer->method == NDE_ADAMW, settles = o->eps >= least_masking_eps;
    nde_update_factors_f64 f = {.gradient_scale = gradient_scale,
                                .decay = decouples ? 0 : decay,
                                .shrink = decouples ? 1 - rate * decay : 1,
                                .rate = rate,
                                .least = settles ? DBL_MIN : 0};
    if (optimizer->method == NDE_SGD)
        choose_sgd(&f, o, slot->n_steps);
    else
        choose_adam(&f, o, slot->n_steps, is_sparse);
    return (nde_updating){slot->parameter->size,
                          nde_count_moments(optimizer->method, o),
                          f,
                          {(float)f.gradient_scale, (float)f.decay, (float)f.shrink, (float)f.rate, (float)f.keep_first,
                           (float)f.gain_first, (float)f.keep_second, (float)f.gain_second, (float)f.look_ahead,
                           (float)f.root_scale, (float)f.epsilon, settles ? FLT_MIN : 0}};
}

typedef struct update_attributes {
    nde_updating updating;
    const nde_array *state;
} update_attributes;

static void submit(const nde_application *call, const nde_array *target)
{
    const update_attributes *given = call->attributes;
    const nde_array *values = call->inputs[1], *rows = call->n_inputs > 2 ? call->inputs[2] : NULL;
    nde_job job;
    if (rows)
        nde_begin_job(&job, call, &rows_primitive, NDE_SHAPE(rows->size, values->size / rows->size));
    else
        nde_begin_job(&job, call, &dense_primitive, NDE_SHAPE(values->size));
    memcpy(job.call.parameters, &given->updating, sizeof given->updating);
    nde_job_set_target(&job, target);
    nde_row_major_strides(job.call.out.strides, job.call.shape, job.call.ndim);
    job.keeps_contents = true;
    job.clears_mark = false;
    nde_job_add_packed(&job, values);
    for (int32_t i = 2; i < call->n_inputs; i++)
        nde_job_add_operand(&job, call->inputs[i])->strides[0] = 1;
    if (given->state)
        nde_job_add_result(&job, given->state);
    nde_job_submit(&job);
}

static nde_array *run_update(const nde_application *call)
{
    _Static_assert(sizeof(nde_updating) <= NDE_PARAMETER_BYTES, "the parameters fit");
    nde_array *parameter = call->inputs[0], *packed = nde_packed(call, parameter, parameter->dtype);
    if (packed)
        submit(call, packed);
    if (packed && packed != parameter)
        nde_array_assign(call->scope, call->op->name, parameter, packed);
    return NULL;
}

/* It is not listed, since only a step can call it. */
static const nde_op update_op = {NDE_OPERATOR("optimizer_step", 2, "parameter, gradient, rows, order", ""),
                                 .n_optional = 2, .writes_first_input = true, .run = run_update};

void nde_update_parameter(nde_scope *s, const nde_optimizer *optimizer, const nde_optimizer_slot *slot,
                          const nde_gradient_parts *gradient, double gradient_scale)
{
    if (gradient->values->size > 0)
        nde_apply_to(s, &update_op, (nde_array *[]){slot->parameter, gradient->values, gradient->rows, gradient->order},
                     gradient->rows ? 4 : 2,
                     &(update_attributes){updating_for(optimizer, slot, gradient->rows, gradient_scale), slot->state});
}
