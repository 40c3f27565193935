/* Making optimisers, and their settings. */
#include "optim/optimizer.h"

#include "base/sized.h"

#include <math.h>
#include <ndengine/ndengine.h>
#include <stdio.h>
#include <stdlib.h>

const char *nde_method_name(nde_method method)
{
    return method == NDE_SGD ? "sgd" : method == NDE_ADAM ? "adam" : "adamw";
}

bool nde_check_optimizer(nde_scope *s, const char *call, const nde_optimizer *optimizer)
{
    if (nde_scope_enter(s, call) && (!optimizer || optimizer->engine != s->engine))
        nde_scope_fail(s, NDE_ERROR_ARGUMENT, "%s: the optimiser %s", call,
                       optimizer ? "belongs to another engine than the scope's" : "is NULL");
    return nde_scope_is_ok(s);
}

bool nde_check_factor(nde_scope *s, const char *what, double value)
{
    return (value >= 0 && isfinite(value)) ||
           nde_scope_fail(s, NDE_ERROR_ARGUMENT, "%s is %g, and must be finite and at least 0", what, value);
}

static bool check_beta(nde_scope *s, const char *what, double value)
{
    return (value >= 0 && value < 1) ||
           nde_scope_fail(s, NDE_ERROR_ARGUMENT, "%s is %g, and must be at least 0 and under 1", what, value);
}

bool nde_check_settings(nde_scope *s, nde_method method, const nde_optimizer_options *o)
{
    const nde_optimizer_options usual = NDE_OPTIMIZER_OPTIONS_INIT;
    if (!nde_check_factor(s, "lr", o->lr) || !nde_check_factor(s, "weight_decay", o->weight_decay) ||
        !nde_check_factor(s, "momentum", o->momentum) || !nde_check_factor(s, "dampening", o->dampening) ||
        !nde_check_factor(s, "eps", o->eps) || !check_beta(s, "beta1", o->beta1) || !check_beta(s, "beta2", o->beta2))
        return false;
    if (!(o->max_norm >= 0))
        return nde_scope_fail(s, NDE_ERROR_ARGUMENT, "max_norm is %g, and must be at least 0", o->max_norm);
    if (method == NDE_SGD && (o->beta1 != usual.beta1 || o->beta2 != usual.beta2 || o->eps != usual.eps))
        return nde_scope_fail(s, NDE_ERROR_ARGUMENT, "beta1, beta2 and eps are Adam's");
    if (method != NDE_SGD && (o->momentum != 0 || o->dampening != 0 || o->nesterov || o->lazy_update))
        return nde_scope_fail(s, NDE_ERROR_ARGUMENT, "momentum, dampening, nesterov and lazy_update are SGD's");
    return !o->nesterov || (o->momentum > 0 && o->dampening == 0) ||
           nde_scope_fail(s, NDE_ERROR_ARGUMENT, "nesterov needs momentum, and no dampening");
}

static bool take_options(nde_scope *s, const nde_optimizer_options *given, nde_optimizer_options *options)
{
    if (given && !nde_size_is_usable(given, offsetof(nde_optimizer_options, names), sizeof *options))
        return nde_scope_fail(s, NDE_ERROR_ARGUMENT, "the options have a size of %zu, and this library's have %zu",
                              given->size, sizeof *options);
    if (given)
        memcpy(options, given, given->size < sizeof *options ? given->size : sizeof *options);
    options->size = sizeof *options;
    return true;
}

int32_t nde_count_moments(nde_method method, const nde_optimizer_options *options)
{
    return method != NDE_SGD ? 2 : options->momentum != 0;
}

/* ---- The parameters ---- */

static bool fill_slot(nde_scope *s, nde_optimizer_slot *slot, nde_array *parameter, const char *name)
{
    if (!name)
        return nde_scope_fail(s, NDE_ERROR_ARGUMENT, "a name is NULL");
    char subject[160];
    (void)snprintf(subject, sizeof subject, "parameter \"%.120s\"", name);
    if (!nde_check_array(s, subject, parameter) || !nde_check_writable(s, subject, parameter))
        return false;
    if (!nde_is_float(parameter->dtype))
        return nde_scope_fail(s, NDE_ERROR_DTYPE, "%s is %s, not a real float", subject,
                              nde_dtype_name(parameter->dtype));
    *slot = (nde_optimizer_slot){
        .name = nde_malloc(strlen(name) + 1), .parameter = nde_retain(parameter), .lr_scale = 1, .decay_scale = 1};
    return slot->name ? stpcpy(slot->name, name) : nde_scope_fail(s, NDE_ERROR_MEMORY, "out of memory for a name");
}

static int by_name(const void *a, const void *b)
{
    return strcmp((*(const nde_optimizer_slot *const *)a)->name, (*(const nde_optimizer_slot *const *)b)->name);
}

static int by_address(const void *a, const void *b)
{
    const uintptr_t first = (uintptr_t) * (const void *const *)a, second = (uintptr_t) * (const void *const *)b;
    return (first > second) - (first < second);
}

static int by_place(const void *a, const void *b)
{
    const nde_array *first = (*(const nde_optimizer_slot *const *)a)->parameter;
    const nde_array *second = (*(const nde_optimizer_slot *const *)b)->parameter;
    const int order = by_address((const void *)&first->storage, (const void *)&second->storage);
    return order ? order : (first->offset > second->offset) - (first->offset < second->offset);
}

/* Views with gaps may interleave, so only what is sure is refused. */
static bool overlaps_next(const nde_array *a, const nde_array *next)
{
    return a->storage == next->storage && a->size > 0 && next->size > 0 &&
           next->offset < a->offset + (nde_array_is_contiguous(a) ? a->size : 1);
}

static void check_distinct(nde_scope *s, nde_optimizer *o)
{
    const size_t count = (size_t)o->count;
    const nde_optimizer_slot **sorted = (const nde_optimizer_slot **)nde_malloc(count * sizeof(void *));
    o->storages = (const nde_storage **)nde_malloc(count * sizeof(void *));
    if (!sorted || !o->storages) {
        nde_free((void *)sorted);
        nde_scope_fail(s, NDE_ERROR_MEMORY, "out of memory for the parameters");
        return;
    }
    for (size_t i = 0; i < count; i++)
        sorted[i] = &o->slots[i];
    qsort((void *)sorted, count, sizeof(void *), by_name);
    for (size_t i = 1; i < count; i++)
        if (strcmp(sorted[i - 1]->name, sorted[i]->name) == 0)
            nde_scope_fail(s, NDE_ERROR_ARGUMENT, "two parameters are named \"%.120s\"", sorted[i]->name);
    qsort((void *)sorted, count, sizeof(void *), by_place);
    for (size_t i = 0; i < count; i++) {
        o->storages[i] = sorted[i]->parameter->storage;
        if (i > 0 && overlaps_next(sorted[i - 1]->parameter, sorted[i]->parameter))
            nde_scope_fail(s, NDE_ERROR_ARGUMENT, "parameters \"%.120s\" and \"%.120s\" share elements",
                           sorted[i - 1]->name, sorted[i]->name);
    }
    nde_free((void *)sorted);
}

bool nde_lies_in_a_parameter(const nde_optimizer *optimizer, const nde_array *a)
{
    return bsearch((const void *)&a->storage, (const void *)optimizer->storages, (size_t)optimizer->count,
                   sizeof(void *), by_address);
}

/* Its memory is taken now, so that no step lacks it half-way. */
static void add_state(nde_scope *s, const nde_optimizer *o, nde_optimizer_slot *slot)
{
    const nde_array *parameter = slot->parameter;
    const int64_t mark = s->n_handles;
    const int64_t planes = nde_count_moments(o->method, &o->options) + nde_is_half(parameter->dtype);
    if (planes == 0)
        return;
    nde_array *zero = nde_int(s, 0);
    nde_array *state = zero ? nde_array_fill(s, "state", zero, parameter->storage->device,
                                             nde_without_halves(parameter->dtype), NDE_SHAPE(planes, parameter->size))
                            : NULL;
    if (nde_wait(s, state) == NDE_OK)
        slot->state = nde_retain(state);
    nde_scope_keep_only(s, mark, NULL);
}

static void finish(nde_object *object)
{
    nde_optimizer *o = (nde_optimizer *)object;
    for (int32_t i = 0; i < o->count; i++) {
        nde_free(o->slots[i].name);
        nde_release(o->slots[i].parameter);
        nde_release(o->slots[i].state);
    }
    nde_free((void *)o->storages);
}

static nde_optimizer *build(nde_scope *s, nde_method method, nde_array *const *parameters, int32_t count,
                            const nde_optimizer_options *options)
{
    if (count < 1 || !parameters)
        return nde_scope_fail(s, NDE_ERROR_ARGUMENT, "there are no parameters");
    const size_t size = sizeof(nde_optimizer) + (size_t)count * sizeof(nde_optimizer_slot);
    nde_array *handle = nde_object_new(s, "optimiser", NDE_OPTIMIZER, size, 0, NDE_UINT8, NULL, 0);
    if (!handle)
        return NULL;
    nde_optimizer *o = (nde_optimizer *)handle->object;
    o->object.finish = finish;
    o->engine = s->engine; /* the parameters keep it alive */
    o->method = method;
    o->options = *options;
    o->options.names = NULL;
    o->gradient_norm = -1;
    o->count = count;
    for (int32_t i = 0; i < count; i++) {
        char number[16];
        (void)snprintf(number, sizeof number, "%d", i);
        if (!fill_slot(s, &o->slots[i], parameters[i], options->names ? options->names[i] : number))
            return NULL;
    }
    check_distinct(s, o);
    for (int32_t i = 0; i < count && nde_scope_is_ok(s); i++)
        add_state(s, o, &o->slots[i]);
    return nde_scope_is_ok(s) ? o : NULL;
}

static nde_optimizer *create(nde_scope *s, nde_method method, nde_array *const *parameters, int32_t count,
                             const nde_optimizer_options *given)
{
    nde_group *group = given && given->size >= sizeof *given ? given->group : NULL;
    if (!nde_scope_enter(s, nde_method_name(method))) {
        nde_poll_ranks(s, group);
        return NULL;
    }
    nde_optimizer_options options = method == NDE_ADAMW ? (nde_optimizer_options)NDE_ADAMW_OPTIONS_INIT
                                                        : (nde_optimizer_options)NDE_OPTIMIZER_OPTIONS_INIT;
    const int64_t mark = s->n_handles;
    nde_optimizer *o = take_options(s, given, &options) && nde_check_settings(s, method, &options)
                           ? build(s, method, parameters, count, &options)
                           : NULL;
    if (o)
        nde_share_parameters(s, o, parameters);
    else
        nde_poll_ranks(s, group);
    o = nde_scope_is_ok(s) ? o : NULL;
    nde_scope_keep_only(s, mark, o ? o->object.handle : NULL);
    return o ? o : nde_scope_blame(s, nde_method_name(method));
}

nde_optimizer *nde_sgd(nde_scope *s, nde_array *const *parameters, int32_t count, const nde_optimizer_options *options)
{
    return create(s, NDE_SGD, parameters, count, options);
}

nde_optimizer *nde_adam(nde_scope *s, nde_array *const *parameters, int32_t count, const nde_optimizer_options *options)
{
    return create(s, NDE_ADAM, parameters, count, options);
}

nde_optimizer *nde_adamw(nde_scope *s, nde_array *const *parameters, int32_t count,
                         const nde_optimizer_options *options)
{
    return create(s, NDE_ADAMW, parameters, count, options);
}

nde_optimizer *nde_optimizer_retain(nde_optimizer *optimizer)
{
    if (optimizer)
        nde_retain(optimizer->object.handle);
    return optimizer;
}

void nde_optimizer_release(nde_optimizer *optimizer)
{
    if (optimizer)
        nde_release(optimizer->object.handle);
}

/* ---- Settings that change ---- */

nde_status nde_optimizer_set_lr(nde_scope *s, nde_optimizer *optimizer, double lr)
{
    if (nde_check_optimizer(s, "optimizer_set_lr", optimizer) && nde_check_factor(s, "optimizer_set_lr: lr", lr))
        optimizer->options.lr = lr;
    return nde_scope_status(s);
}

nde_status nde_optimizer_set_scales(nde_scope *s, nde_optimizer *optimizer, int32_t position, double lr,
                                    double weight_decay)
{
    static const char call[] = "optimizer_set_scales";
    if (!nde_check_optimizer(s, call, optimizer))
        return nde_scope_status(s);
    if (position < 0 || position >= optimizer->count) {
        nde_scope_fail(s, NDE_ERROR_INDEX, "%s: there is no parameter %d among %d", call, position, optimizer->count);
    } else if (nde_check_factor(s, "lr", lr) && nde_check_factor(s, "weight_decay", weight_decay)) {
        optimizer->slots[position].lr_scale = lr;
        optimizer->slots[position].decay_scale = weight_decay;
    } else {
        nde_scope_blame(s, call);
    }
    return nde_scope_status(s);
}

double nde_optimizer_lr(const nde_optimizer *optimizer)
{
    return optimizer ? optimizer->options.lr : -1;
}

int64_t nde_optimizer_step_count(const nde_optimizer *optimizer)
{
    return optimizer ? optimizer->n_steps : -1;
}

double nde_optimizer_gradient_norm(const nde_optimizer *optimizer)
{
    return optimizer ? optimizer->gradient_norm : -1;
}
