/* What each collective means. Whatever goes wrong, each makes exactly one transfer, so that the ranks stay in step. */
#include "distributed/collectives.h"

#include "base/integers.h"
#include "distributed/group.h"
#include "ndarray/exec/copy.h"

#include <math.h>
#include <ndengine/creation.h>
#include <ndengine/elementwise.h>
#include <ndengine/joining.h>
#include <ndengine/reductions.h>
#include <ndengine/views.h>
#include <stdio.h>

typedef struct call {
    nde_scope *scope;
    nde_group *group;
    int64_t mark;
    const struct nde_recorder *recorder;
    nde_collective collective;
} call;

/* False if the other ranks are out of reach. */
static bool begin(call *c, const nde_caller *caller, nde_collective_kind kind)
{
    nde_scope *s = caller->scope;
    *c = (call){s, caller->group, .collective.signature = {.kind = kind, .context = caller->context}};
    (void)snprintf(c->collective.signature.call, sizeof c->collective.signature.call, "%s", caller->call);
    if (!nde_check_group(s, caller->call, caller->group))
        return false;
    if (s) {
        c->mark = s->n_handles;
        c->recorder = s->recorder;
        s->recorder = NULL;
    }
    return true;
}

static nde_array *end(const call *c, nde_array *result)
{
    if (!c->scope)
        return NULL;
    c->scope->recorder = c->recorder;
    return nde_scope_keep_only(c->scope, c->mark, nde_scope_is_ok(c->scope) ? result : NULL);
}

/* x as a stored array; NULL if the scope has an error. */
static nde_array *take_input(call *c, nde_array *x)
{
    nde_signature *signature = &c->collective.signature;
    if (!nde_scope_is_ok(c->scope) || !nde_check_array(c->scope, signature->call, x))
        return NULL;
    x = nde_is_weak(x) ? nde_array_copy(c->scope, signature->call, x, x->dtype) : x;
    if (!x)
        return NULL;
    signature->dtype = x->dtype;
    signature->device = x->storage->device->type;
    signature->ndim = x->ndim;
    memcpy(signature->shape, x->shape, (size_t)x->ndim * sizeof *x->shape);
    return x;
}

/* Another owner may write its memory as soon as the call returns, and may leave any byte in a bool. */
static nde_array *sendable(nde_scope *s, const char *name, nde_array *x)
{
    nde_scheduler_lock_briefly(s->engine->scheduler);
    const bool is_own = !x->storage->share && !x->storage->has_loose_bools;
    nde_scheduler_unlock_briefly(s->engine->scheduler);
    return is_own && nde_array_is_contiguous(x) ? x : nde_array_copy(s, name, x, x->dtype);
}

/* The result has x's shape, or for `kind` NDE_ALL_GATHER is flat. x is NULL if the scope has an error. */
static nde_array *transfer(call *c, nde_collective_kind kind, nde_array *x)
{
    nde_scope *s = c->scope;
    nde_collective *collective = &c->collective;
    const char *name = collective->signature.call;
    x = nde_scope_is_ok(s) ? x : NULL;
    if (c->group->size == 1)
        return x ? nde_array_copy(s, name, x, x->dtype) : NULL;
    nde_array *source = x ? sendable(s, name, x) : NULL, *target = NULL;
    if (source) {
        const int64_t gathered = nde_saturating_product(x->size, c->group->size);
        const bool gathers = kind == NDE_ALL_GATHER;
        target =
            nde_array_new(s, name, x->storage->device, x->dtype, gathers ? &gathered : x->shape, gathers ? 1 : x->ndim);
        const bool as_pairs = kind == NDE_ALL_REDUCE && nde_is_complex(x->dtype);
        collective->kind = kind;
        collective->count = as_pairs ? 2 * x->size : x->size;
        collective->dtype = as_pairs ? nde_part_dtype(x->dtype) : x->dtype;
    }
    nde_submit_collective(s, c->group, collective, target ? source : NULL, target);
    return target;
}

static nde_array *cast(nde_scope *s, nde_array *x, nde_dtype dtype)
{
    return x && x->dtype == dtype ? x : nde_astype(s, x, dtype);
}

/* MPI has no 16-bit floats, and its libraries have had faults with narrow and unsigned integers. */
static nde_dtype dtype_in_transit(nde_dtype dtype)
{
    if (nde_is_half(dtype))
        return NDE_FLOAT32;
    if (dtype == NDE_UINT32 || dtype == NDE_UINT64)
        return NDE_INT64;
    return nde_itemsize(dtype) < 4 ? NDE_INT32 : dtype;
}

/* Neither library says what becomes of a NaN. So beside the numbers go flags, of which a set one wins. */
static nde_array *extreme_of_floats(call *c, nde_array *x)
{
    nde_scope *s = c->scope;
    nde_array *winner = nde_float(s, c->collective.op == NDE_REDUCE_MAX ? INFINITY : -INFINITY);
    x = nde_reshape(s, x, NDE_SHAPE(-1));
    nde_array *parts[] = {x, nde_where(s, nde_isnan(s, x), winner, nde_zeros_like(s, x, NDE_DEFAULT_DTYPE))};
    nde_array *both = transfer(c, NDE_ALL_REDUCE, nde_concat(s, parts, 2, 0));
    if (!both)
        return NULL;
    nde_array *has_nan = nde_isinf(s, nde_slice(s, both, 0, x->size, NDE_NONE, 1));
    nde_array *flat = nde_where(s, has_nan, nde_float(s, NAN), nde_slice(s, both, 0, 0, x->size, 1));
    return nde_reshape(s, flat, c->collective.signature.shape, c->collective.signature.ndim);
}

/* With the top bit flipped, they keep their order as signed numbers. */
static nde_array *extreme_of_unsigned(call *c, nde_array *bits)
{
    nde_scope *s = c->scope;
    nde_array *top = nde_int(s, INT64_MIN);
    return nde_bitwise_xor(s, transfer(c, NDE_ALL_REDUCE, nde_bitwise_xor(s, bits, top)), top);
}

/* NCCL has no complex numbers, and only their sum is that of their parts. */
static nde_array *product_of_complex(call *c, nde_array *x)
{
    nde_scope *s = c->scope;
    nde_array *all = nde_reshape(s, transfer(c, NDE_ALL_GATHER, x), NDE_SHAPE(c->group->size, x->size));
    return nde_reshape(s, nde_prod(s, all, NDE_AXES(0), false), x->shape, x->ndim);
}

static nde_array *reduce(call *c, nde_array *x, nde_reduce_op op)
{
    const bool is_extreme = op == NDE_REDUCE_MIN || op == NDE_REDUCE_MAX;
    if (!x || c->group->size == 1)
        return transfer(c, NDE_ALL_REDUCE, x);
    if (op == NDE_REDUCE_PROD && nde_is_complex(x->dtype))
        return product_of_complex(c, x);
    nde_array *wide = cast(c->scope, x, dtype_in_transit(x->dtype));
    nde_array *result = is_extreme && nde_is_float(x->dtype)   ? extreme_of_floats(c, wide)
                        : is_extreme && x->dtype == NDE_UINT64 ? extreme_of_unsigned(c, wide)
                                                               : transfer(c, NDE_ALL_REDUCE, wide);
    return cast(c->scope, result, x->dtype);
}

static nde_array *check_reduction(nde_scope *s, const char *name, nde_array *x, nde_reduce_op op)
{
    if (op < NDE_REDUCE_SUM || op > NDE_REDUCE_MEAN)
        return nde_scope_fail(s, NDE_ERROR_ARGUMENT, "%s: the op is none of sum, prod, min, max and mean", name);
    if (op == NDE_REDUCE_MEAN && !nde_is_float(x->dtype) && !nde_is_complex(x->dtype))
        return nde_scope_fail(s, NDE_ERROR_DTYPE, "%s: a mean needs floats, not %s", name, nde_dtype_name(x->dtype));
    if ((op == NDE_REDUCE_MIN || op == NDE_REDUCE_MAX) && nde_is_complex(x->dtype))
        return nde_scope_fail(s, NDE_ERROR_DTYPE, "%s: complex numbers have no order", name);
    return x;
}

nde_array *nde_all_reduce_for(const nde_caller *caller, nde_array *x, nde_reduce_op op)
{
    call c;
    if (!begin(&c, caller, NDE_ALL_REDUCE))
        return NULL;
    x = take_input(&c, x);
    c.collective.signature.op = c.collective.op = op;
    return end(&c, reduce(&c, x ? check_reduction(c.scope, caller->call, x, op) : NULL, op));
}

nde_array *nde_broadcast_for(const nde_caller *caller, nde_array *x, int32_t root)
{
    call c;
    if (!begin(&c, caller, NDE_BROADCAST))
        return NULL;
    c.collective.signature.root = root;
    if (root < 0 || root >= c.group->size)
        nde_scope_fail(c.scope, NDE_ERROR_ARGUMENT, "%s: the root is %d, and the ranks are 0 to %d", caller->call, root,
                       c.group->size - 1);
    return end(&c, transfer(&c, NDE_BROADCAST, take_input(&c, x)));
}

nde_array *nde_all_gather_for(const nde_caller *caller, nde_array *x)
{
    call c;
    if (!begin(&c, caller, NDE_ALL_GATHER))
        return NULL;
    nde_array *all = transfer(&c, NDE_ALL_GATHER, take_input(&c, x));
    int64_t shape[NDE_MAX_NDIM];
    const int32_t ndim = c.collective.signature.ndim;
    memcpy(shape, c.collective.signature.shape, sizeof shape);
    if (__builtin_mul_overflow(ndim ? shape[0] : 1, c.group->size, &shape[0]))
        nde_scope_fail(c.scope, NDE_ERROR_SHAPE, "%s: the joined extent overflows", caller->call);
    return end(&c, nde_reshape(c.scope, all, shape, ndim ? ndim : 1));
}

/* The agreement alone is a barrier, so nothing need travel. */
nde_status nde_barrier_for(const nde_caller *caller)
{
    nde_scope *s = caller->scope;
    call c;
    if (!begin(&c, caller, NDE_BARRIER))
        return nde_scope_status(s);
    nde_array *zero = nde_int(s, 0);
    nde_array *nothing = zero ? nde_array_fill(s, caller->call, zero, &s->engine->cpu, NDE_INT32, NDE_SHAPE(0)) : NULL;
    nde_wait(s, transfer(&c, NDE_BARRIER, nothing));
    end(&c, NULL);
    return nde_scope_status(s);
}

nde_array *nde_all_reduce(nde_scope *s, nde_group *group, nde_array *x, nde_reduce_op op)
{
    return nde_all_reduce_for(&(nde_caller){s, group, "all_reduce", 0}, x, op);
}

nde_array *nde_broadcast(nde_scope *s, nde_group *group, nde_array *x, int32_t root)
{
    return nde_broadcast_for(&(nde_caller){s, group, "broadcast", 0}, x, root);
}

nde_array *nde_all_gather(nde_scope *s, nde_group *group, nde_array *x)
{
    return nde_all_gather_for(&(nde_caller){s, group, "all_gather", 0}, x);
}

nde_status nde_barrier(nde_scope *s, nde_group *group)
{
    return nde_barrier_for(&(nde_caller){s, group, "barrier", 0});
}
