/* The chapters on recording. */
#include "robustness/workload.h"

static nde_array *total(nde_scope *s, nde_array *x)
{
    return nde_sum(s, x, NDE_ALL_AXES, false);
}

static void begin(nde_scope *s, nde_array *x, uint32_t flags)
{
    nde_attach_grad(s, x, flags);
    nde_set_recording(s, NDE_RECORDING);
}

/* The gradient of the sum of the squares of x w is 2 x' x w, and two passes add up. */
void use_tape(trial *t)
{
    nde_scope *s = t->s;
    nde_array *x = one_to_six(s), *w = VECTOR(s, float, 1, -1), *table = one_to_six(s);
    nde_attach_grad(s, table, NDE_GRAD_ADD);
    begin(s, w, NDE_GRAD_ADD);
    nde_array *loss = nde_add(s, total(s, nde_square(s, nde_matmul(s, x, w))),
                              total(s, nde_take(s, table, VECTOR(s, int64_t, 2), 0)));
    nde_set_recording(s, NDE_NOT_RECORDING);
    nde_assign(s, x, nde_float(s, 0));
    nde_backward_from(s, &loss, NULL, 1, NDE_RETAIN_GRAPH);
    nde_backward(s, loss);
    CLAIM_VALUES(t, nde_grad_of(s, w), -36, -48);
    CLAIM_VALUES(t, nde_grad_of(s, table), 0, 0, 0, 0, 2, 2);
}

/* The buffer ends as [x1 x1, x0 x0, x1]. */
void use_recorded_writes(trial *t)
{
    nde_scope *s = t->s;
    nde_array *x = VECTOR(s, float, 2, 3), *buffer = VECTOR(s, float, 1, 1, 1),
              *tail = nde_slice(s, buffer, 0, 1, 3, 1);
    begin(s, x, NDE_GRAD_WRITE);
    nde_update(s, tail, nde_multiply, x);
    nde_put(s, buffer, VECTOR(s, int64_t, 1, 0), nde_square(s, tail), 0);
    nde_backward(s, total(s, buffer));
    nde_set_recording(s, NDE_NOT_RECORDING);
    CLAIM_VALUES(t, nde_grad_of(s, x), 4, 7);
}

/* Of x x x and six more uses of x. */
void use_second_gradient(trial *t)
{
    nde_scope *s = t->s;
    nde_array *x = VECTOR(s, float, 2, 3), *slope;
    begin(s, x, NDE_GRAD_WRITE);
    nde_array *cube = nde_multiply(s, nde_square(s, x), x);
    nde_array *loss = total(s, nde_concat(s, (nde_array *[]){cube, x, x, x, x, x, x}, 7, 0));
    nde_gradients(s, &loss, NULL, 1, &x, 1, NDE_CREATE_GRAPH | NDE_RETAIN_GRAPH, &slope);
    nde_backward(s, total(s, slope));
    nde_set_recording(s, NDE_NOT_RECORDING);
    CLAIM_VALUES(t, slope, 18, 33);
    CLAIM_VALUES(t, nde_grad_of(s, x), 12, 18);
}

/* The maxima are both 1, attention to one key passes them on, and this seed keeps the first. The label is ignored. */
void use_training_layers(trial *t)
{
    nde_scope *s = t->s;
    nde_array *x = nde_reshape(s, VECTOR(s, float, 1, 3, 1, 3), NDE_SHAPE(1, 1, 4)), *one = nde_int(s, 1);
    nde_array *w = nde_reshape(s, VECTOR(s, float, 2), NDE_SHAPE(1, 1, 1)), *bias = VECTOR(s, float, 0);
    nde_array *mean = VECTOR(s, float, 0), *variance = VECTOR(s, float, 0);
    nde_attach_grad(s, w, NDE_GRAD_WRITE);
    nde_attach_grad(s, bias, NDE_GRAD_WRITE);
    begin(s, x, NDE_GRAD_WRITE);
    nde_array *y = nde_conv(s, x, w, NULL, NULL, 0, NULL, 0, NULL, 0, 1);
    y = nde_batch_norm_training(s, y, mean, variance, one, bias, 0.5, 0);
    y = nde_max_pool(s, y, NDE_AXES(2), NULL, 0, NULL, 0, NULL, 0, false);
    y = nde_dropout(s, nde_attention(s, y, y, y, NULL, false, 1), 0.5, nde_int(s, 0));
    nde_array *loss =
        nde_cross_entropy(s, nde_reshape(s, y, NDE_SHAPE(1, 2)), VECTOR(s, int64_t, 1), 1, 0, NDE_LOSS_SUM);
    nde_backward(s, nde_add(s, loss, total(s, y)));
    nde_set_recording(s, NDE_NOT_RECORDING);
    CLAIM_VALUES(t, mean, 2);
    CLAIM_VALUES(t, nde_grad_of(s, x), 0, 1, 0, -1);
    CLAIM_VALUES(t, nde_grad_of(s, w), 0);
    CLAIM_VALUES(t, nde_grad_of(s, bias), 2);
}

static nde_status times_saved(nde_scope *s, nde_array *const *upstreams, nde_array *const *saved, nde_array **grads,
                              void *context)
{
    (void)context;
    grads[0] = nde_multiply(s, upstreams[0], saved[0]);
    return NDE_OK;
}

static void note_release(void *t)
{
    ((trial *)t)->callbacks--;
}

void use_custom_gradient(trial *t)
{
    nde_scope *s = t->s;
    nde_array *x = VECTOR(s, float, 2, 3), *y;
    begin(s, x, NDE_GRAD_WRITE);
    t->callbacks++;
    nde_custom_gradient(s, &(nde_custom_call){&x, 1, &x, 1, &x, 1, times_saved, note_release, t}, &y);
    nde_backward(s, total(s, y));
    nde_set_recording(s, NDE_NOT_RECORDING);
    CLAIM_VALUES(t, nde_grad_of(s, x), 2, 3);
}
