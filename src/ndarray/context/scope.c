#include "ndarray/context/scope.h"

#include "ndarray/exec/array.h"
#include "ndarray/exec/history.h"

#include <ndengine/autograd.h>
#include <string.h>

nde_scope *nde_scope_open(nde_engine *engine)
{
    nde_scope *s = nde_malloc(sizeof *s);
    nde_ledger *ledger = s ? nde_ledger_create() : NULL;
    if (!ledger) {
        nde_free(s);
        return NULL;
    }
    memset(s, 0, offsetof(nde_scope, error));
    nde_error_clear(&s->error);
    s->ledger = ledger;
    if (engine)
        nde_ref(&engine->references);
    s->engine = engine ? engine : nde_default_engine(&s->error);
    if (s->engine)
        s->device = &s->engine->cpu;
    else
        nde_scope_blame(s, "scope_open");
    return s;
}

/* Only a handle's first scope writes its slot, which is just a hint: others may hold it too, and it may be held twice.
 */
static inline void place(nde_scope *s, int64_t slot, nde_array *a)
{
    s->handles[slot] = a;
    if (a->owner == s)
        a->slot = slot;
}

/* -1 if the scope does not hold it. */
static int64_t find(const nde_scope *s, const nde_array *a, int64_t first)
{
    if (a->owner == s && a->slot >= first && a->slot < s->n_handles && s->handles[a->slot] == a)
        return a->slot;
    int64_t slot = s->n_handles - 1;
    while (slot >= first && s->handles[slot] != a)
        slot--;
    return slot >= first ? slot : -1;
}

nde_array *nde_scope_hold(nde_scope *s, nde_array *a)
{
    if (!a || !nde_scope_is_ok(s))
        return NULL;
    if (s->n_handles == s->capacity && !nde_scope_grow(s))
        return nde_scope_fail(s, NDE_ERROR_MEMORY, "out of memory for a handle");
    return s->handles[s->n_handles++] = nde_retain(a);
}

nde_array *nde_scope_keep_only(nde_scope *s, int64_t mark, nde_array *result)
{
    bool kept = false;
    /* Newest first, so that a fusion goes before the arrays that it holds. */
    while (s->n_handles > mark) {
        nde_array *a = s->handles[--s->n_handles];
        if (result && a == result && !kept)
            kept = true;
        else
            nde_array_release(a, s);
    }
    if (kept)
        place(s, s->n_handles++, result);
    return result;
}

void nde_scope_keep_these(nde_scope *s, int64_t mark, nde_array **results, int32_t count)
{
    for (int32_t i = 0; i < count; i++) {
        int64_t slot = nde_scope_is_ok(s) ? find(s, results[i], mark) : -1;
        if (slot < 0) {
            results[i] = NULL;
            continue;
        }
        place(s, slot, s->handles[mark]);
        place(s, mark++, results[i]);
    }
    nde_scope_keep_only(s, mark, NULL);
}

nde_status nde_scope_reset(nde_scope *s)
{
    if (s)
        nde_scope_keep_only(s, 0, NULL);
    return nde_scope_status(s);
}

nde_status nde_scope_close(nde_scope *s)
{
    nde_status status = nde_scope_reset(s);
    if (!s)
        return status;
    nde_free_orphans();
    nde_spares_free(&s->spare_arrays);
    nde_spares_free(&s->spare_storages);
    nde_ledger_release(s->ledger);
    nde_engine_release(s->engine);
    nde_free((void *)s->handles);
    nde_free(s);
    return status;
}

nde_status nde_scope_status(const nde_scope *s)
{
    return s ? s->error.status : NDE_ERROR_MEMORY;
}

const char *nde_scope_message(const nde_scope *s)
{
    return s ? s->error.message : "out of memory: the scope is NULL";
}

nde_cause nde_scope_cause(const nde_scope *s)
{
    return s && s->error.status != NDE_OK ? s->error.cause : NDE_CAUSE_OTHER;
}

int32_t nde_scope_errno(const nde_scope *s)
{
    return s && s->error.status != NDE_OK ? s->error.system_error : 0;
}

void nde_scope_clear_error(nde_scope *s)
{
    if (s && s->engine)
        nde_error_clear(&s->error);
}

void *nde_scope_fail(nde_scope *s, nde_status status, const char *format, ...)
{
    if (!nde_scope_is_ok(s))
        return NULL;
    va_list values;
    va_start(values, format);
    nde_error_vset(&s->error, status, format, values);
    va_end(values);
    return NULL;
}

void *nde_scope_blame(nde_scope *s, const char *call)
{
    nde_error_name(&s->error, call);
    return NULL;
}

nde_status nde_scope_set_device(nde_scope *s, nde_device_type device, int32_t device_id)
{
    if (!nde_scope_is_ok(s))
        return nde_scope_status(s);
    nde_device *found = nde_engine_device(s->engine, device, device_id, &s->error);
    if (found)
        s->device = found;
    else
        nde_scope_blame(s, "scope_set_device");
    return s->error.status;
}

bool nde_is_recording(const nde_scope *s)
{
    return s && s->recorder && !s->is_paused;
}

bool nde_set_training(nde_scope *s, bool is_training)
{
    const bool was_training = nde_is_training(s);
    if (s)
        s->is_training = is_training;
    return was_training;
}

bool nde_is_training(const nde_scope *s)
{
    return s && s->is_training;
}

bool nde_scope_grow(nde_scope *s)
{
    enum { FIRST_CAPACITY = 32 };
    int64_t capacity = s->capacity ? 2 * s->capacity : FIRST_CAPACITY;
    nde_array **handles = (nde_array **)nde_realloc((void *)s->handles, (size_t)capacity * sizeof(nde_array *));
    if (!handles)
        return false;
    s->handles = handles;
    s->capacity = capacity;
    return true;
}

void nde_drop(nde_scope *s, nde_array *a)
{
    if (!s)
        return;
    int64_t slot = a ? find(s, a, 0) : -1;
    if (slot < 0) {
        nde_scope_fail(s, NDE_ERROR_ARGUMENT, "drop: the array %s", a ? "does not belong to this scope" : "is NULL");
        return;
    }
    s->n_handles--;
    place(s, slot, s->handles[s->n_handles]);
    nde_array_release(a, s);
}
