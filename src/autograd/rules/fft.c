/* The gradients of Fourier transforms. */
#include "autograd/rules/rule.h"
#include "ops/fft/lines.h"

#include <ndengine/ndengine.h>

static nde_array *dft_gradient(nde_scope *s, const nde_pullback *b)
{
    return nde_apply(s, &nde_dft_adjoint_op, (nde_array *[]){b->x, b->upstream}, b->call->attributes);
}

static nde_array *dft_adjoint_gradient(nde_scope *s, const nde_pullback *b)
{
    return b->input == 0 ? NULL : nde_apply(s, &nde_dft_op, &b->upstream, b->call->attributes);
}

static nde_array *fftshift_gradient(nde_scope *s, const nde_pullback *b)
{
    const nde_integers axes = nde_given_list(b->call);
    return nde_ifftshift(s, b->upstream, axes.items, axes.count);
}

static nde_array *ifftshift_gradient(nde_scope *s, const nde_pullback *b)
{
    const nde_integers axes = nde_given_list(b->call);
    return nde_fftshift(s, b->upstream, axes.items, axes.count);
}

const nde_gradient_rule nde_fft_gradients[] = {
    {"dft", dft_gradient, NDE_FLOW_UNKNOWN},
    {"dft_adjoint", dft_adjoint_gradient, NDE_FLOW_UNKNOWN},
    {"fftshift", fftshift_gradient, NDE_FLOW_LINEAR},
    {"ifftshift", ifftshift_gradient, NDE_FLOW_LINEAR},
    {0},
};
