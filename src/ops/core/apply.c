#include "ops/core/apply.h"
#include "ndarray/exec/copy.h"
#include "ndarray/exec/history.h"
#include "ndarray/exec/share.h"
#include "ndarray/exec/wait.h"
#include "ops/core/shapes.h"
#include "ops/core/symbol.h"

enum { FEW_OUTPUTS = NDE_MAX_RESULTS };

static bool admit_complex(nde_application *call, const nde_array *input)
{
    call->has_complex = true;
    return call->op->takes_complex ||
           nde_refuse(call, NDE_ERROR_DTYPE, "not defined for %s", nde_dtype_name(input->dtype));
}

/* Sets the call's device. */
static bool check_inputs(nde_application *call)
{
    nde_scope *s = call->scope;
    const nde_op *op = call->op;
    call->device = s->device;
    if (call->n_inputs < op->n_inputs || call->n_inputs - op->n_inputs > op->n_optional)
        return nde_refuse(call, NDE_ERROR_ARGUMENT, "%d inputs were given, but it takes (%s)", call->n_inputs,
                          op->input_names);
    if (call->n_inputs > 0 && !call->inputs)
        return nde_refuse(call, NDE_ERROR_ARGUMENT, "NULL for the inputs, with a count of %d", call->n_inputs);
    nde_device *device = NULL;
    for (int32_t i = 0; i < call->n_inputs; i++) {
        const nde_array *input = call->inputs[i];
        if (input && nde_is_complex(input->dtype) && !admit_complex(call, input))
            return false;
        if (input && input->object && input->object->kind != NDE_PACKED_WEIGHTS) {
            if (input->object->sparse_rules) {
                call->has_sparse = true;
                call->sparse_rules = input->object->sparse_rules;
            }
            call->has_symbols |= input->object->kind == NDE_SYMBOL;
            if (input->object->kind == NDE_SYMBOL)
                continue;
            input = input->object->parts[0];
        }
        if (!nde_check_array(s, op->name, input))
            return false;
        if (!input->storage)
            continue;
        if (device && device != input->storage->device && !op->crosses_devices)
            return nde_refuse(call, NDE_ERROR_DEVICE, "the arrays are on %s and %s; move one with nde_to_device",
                              NDE_DEVICE_TEXT(device), NDE_DEVICE_TEXT(input->storage->device));
        call->device = device = input->storage->device;
    }
    return true;
}

static bool check_objects(const nde_application *call)
{
    const nde_op *op = call->op;
    if (op->writes_first_input && call->has_symbols)
        return nde_refuse(call, NDE_ERROR_UNSUPPORTED,
                          "a graph cannot write in place; nde_value gives a parameter's array");
    if (op->writes_first_input && !nde_check_writable(call->scope, op->name, call->inputs[0]))
        return false;
    return !call->has_sparse || call->sparse_rules(op) || nde_refuse(call, NDE_ERROR_UNSUPPORTED, NDE_NOT_FOR_SPARSE);
}

static inline nde_array *run(const nde_application *call)
{
    if (call->has_complex && call->op->run_complex)
        return call->op->run_complex(call);
    return call->has_sparse ? call->sparse_rules(call->op)->run(call) : call->op->run(call);
}

static bool needs_weak_stored(const nde_application *call)
{
    for (int32_t i = 0; i < call->n_inputs && !call->op->takes_weak; i++)
        if (nde_is_weak(call->inputs[i]))
            return true;
    return false;
}

static void run_into(const nde_application *call, nde_array **results)
{
    if (call->op->run_several)
        call->op->run_several(call, results);
    else
        *results = run(call);
}

static void run_with_weak_stored(nde_application *call, nde_array **results)
{
    nde_scope *s = call->scope;
    nde_array **stored = nde_inputs_with(s, call->inputs, call->n_inputs, call->n_inputs, NULL);
    for (int32_t i = 0; stored && i < call->n_inputs && nde_scope_is_ok(s); i++) {
        nde_array *input = call->inputs[i];
        stored[i] = nde_is_weak(input) ? nde_array_copy(s, call->op->name, input, input->dtype) : input;
        if (stored[i] && stored[i] != input)
            stored[i]->read_only = true;
    }
    call->inputs = stored;
    if (stored && nde_scope_is_ok(s))
        run_into(call, results);
    nde_free((void *)stored);
}

static inline nde_array *run_on_arrays(nde_application *call)
{
    if (!needs_weak_stored(call))
        return run(call);
    nde_array *result = NULL;
    run_with_weak_stored(call, &result);
    return result;
}

static bool writes_at_once(const nde_storage *target)
{
    nde_scheduler_lock_briefly(target->engine->scheduler);
    const bool is_shared = nde_is_shared_synchronously(target);
    nde_scheduler_unlock_briefly(target->engine->scheduler);
    return is_shared;
}

__attribute__((noinline)) static void write_first_input(nde_application *call)
{
    nde_scope *s = call->scope;
    nde_storage *target = call->inputs[0]->storage;
    const bool waits = s->patience && target && target->keeps_address && writes_at_once(target);
    for (int32_t i = 0; waits && i < call->n_inputs; i++)
        if (call->inputs[i]->storage)
            nde_await_contents(s, call->op->name, call->inputs[i]->storage, false);
    const nde_claim claim = target ? nde_claim_begin(target) : (nde_claim){0};
    if (nde_scope_is_ok(s))
        run_on_arrays(call);
    nde_claim_end(claim);
}

/* Most of the structure is left for `infer`. */
static inline bool begin(nde_application *call, nde_scope *s, const nde_op *op, nde_array *const *inputs,
                         int32_t n_inputs, const void *attributes)
{
    call->scope = s;
    call->op = op;
    call->attributes = attributes;
    call->inputs = inputs;
    call->n_inputs = n_inputs;
    call->n_outputs = op->n_outputs;
    call->gives_sparse = op->gives_sparse != NULL;
    call->sparse_rules = op->gives_sparse;
    call->has_symbols = call->has_sparse = call->has_complex = false;
    if (!nde_scope_enter(s, op->name) || !check_inputs(call) ||
        ((call->has_symbols || call->has_sparse) && !check_objects(call)) || (op->infer && !op->infer(call)))
        return false;
    if (call->has_sparse && call->has_complex)
        return nde_refuse(call, NDE_ERROR_DTYPE, "sparse arrays do not mix with complex numbers");
    const nde_sparse_rule *rule = call->has_sparse ? call->sparse_rules(op) : NULL;
    return !rule || !rule->check || rule->check(call);
}

bool nde_describe(nde_application *call, nde_scope *s, const nde_op *op, nde_array *const *inputs, int32_t n_inputs,
                  const void *attributes)
{
    return begin(call, s, op, inputs, n_inputs, attributes);
}

/* What the scope had before an operator, which may call others, took it over. */
typedef struct setting {
    nde_device *device;
    const char *outermost;
} setting;

static inline setting enter(const nde_application *call)
{
    nde_scope *s = call->scope;
    const setting outside = {s->device, s->outermost};
    s->device = call->device;
    s->outermost = outside.outermost ? outside.outermost : call->op->name;
    return outside;
}

static inline void leave(nde_scope *s, setting outside)
{
    s->device = outside.device;
    s->outermost = outside.outermost;
}

__attribute__((noinline)) static nde_array *run_recorded(nde_application *call)
{
    nde_array *result = NULL;
    call->scope->recorder->run(call, &result);
    return result;
}

nde_array *nde_apply_to(nde_scope *s, const nde_op *op, nde_array *const *inputs, int32_t n_inputs,
                        const void *attributes)
{
    nde_array *result = NULL;
    if (nde_lists_outputs(op)) {
        nde_expand(s, op, inputs, n_inputs, attributes, &result, 1);
        return result;
    }
    nde_application call;
    if (!begin(&call, s, op, inputs, n_inputs, attributes))
        return NULL;
    int64_t mark = s->n_handles;
    setting outside = enter(&call);
    if (s->recorder && !call.has_symbols)
        result = run_recorded(&call);
    else if (op->writes_first_input)
        write_first_input(&call);
    else
        result = call.has_symbols ? nde_record(&call) : run_on_arrays(&call);
    leave(s, outside);
    if (!nde_scope_is_ok(s))
        result = NULL;
    return s->n_handles == mark + 1 && s->handles[mark] == result ? result : nde_scope_keep_only(s, mark, result);
}

static void make_outputs(nde_application *call, nde_array **made)
{
    if (call->op->expand)
        call->has_symbols ? nde_record_expansion(call, made) : call->op->expand(call, made);
    else if (call->has_symbols)
        nde_record_results(call->scope, nde_record(call), made);
    else if (needs_weak_stored(call))
        run_with_weak_stored(call, made);
    else
        run_into(call, made);
}

void nde_run_unrecorded(nde_application *call, nde_array **results)
{
    if (call->op->writes_first_input)
        write_first_input(call);
    else
        make_outputs(call, results);
}

int32_t nde_expand(nde_scope *s, const nde_op *op, nde_array *const *inputs, int32_t n_inputs, const void *attributes,
                   nde_array **outputs, int32_t capacity)
{
    nde_application call;
    bool ready = begin(&call, s, op, inputs, n_inputs, attributes);
    if (ready && call.n_outputs > (outputs ? capacity : 0))
        ready = nde_refuse(&call, NDE_ERROR_ARGUMENT, "there is room for %d outputs, not %d", outputs ? capacity : 0,
                           call.n_outputs);
    /* The outputs may be given in place of the inputs. */
    nde_array *few[FEW_OUTPUTS] = {0}, **made = few;
    if (ready && call.n_outputs > FEW_OUTPUTS)
        made = (nde_array **)nde_malloc((size_t)call.n_outputs * sizeof(nde_array *));
    if (!made) {
        nde_refuse(&call, NDE_ERROR_MEMORY, "out of memory for the outputs");
        ready = false;
    }
    if (ready) {
        int64_t mark = s->n_handles;
        setting outside = enter(&call);
        (s->recorder && !call.has_symbols ? s->recorder->run : make_outputs)(&call, made);
        leave(s, outside);
        nde_scope_keep_these(s, mark, made, call.n_outputs);
    }
    bool ok = ready && nde_scope_is_ok(s);
    for (int32_t i = 0; outputs && i < (ok ? call.n_outputs : capacity); i++)
        outputs[i] = ok ? made[i] : NULL;
    if (made != few)
        nde_free((void *)made);
    return ok ? call.n_outputs : -1;
}

nde_array *nde_expand_into(nde_scope *s, const nde_op *op, nde_array *x, const void *attributes,
                           nde_array **const *places)
{
    nde_array *outputs[FEW_OUTPUTS] = {0};
    nde_expand(s, op, &x, 1, attributes, outputs, FEW_OUTPUTS);
    for (int32_t i = 1; i < op->n_outputs; i++) {
        if (places[i - 1])
            *places[i - 1] = outputs[i];
        else if (outputs[i])
            nde_drop(s, outputs[i]);
    }
    return outputs[0];
}
