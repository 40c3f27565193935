#include "model/form/node_type.h"

#include <inttypes.h>
#include <ndengine/ndengine.h>
#include <string.h>

static bool is_named(const nde_setting *setting, const char *name)
{
    return *setting->name == *name && strcmp(setting->name, name) == 0;
}

static const nde_setting *given_setting(const nde_model_node *node, const char *name)
{
    for (int32_t i = 0; i < node->n_settings; i++)
        if (is_named(&node->settings[i], name))
            return &node->settings[i];
    return NULL;
}

const nde_setting *nde_setting_of(const nde_model_node *node, const char *name)
{
    static const nde_setting unknown = {.name = ""};
    const nde_setting *given = given_setting(node, name);
    for (const nde_setting_spec *spec = node->type->settings; !given && spec && spec->fallback.name; spec++)
        if (is_named(&spec->fallback, name))
            return &spec->fallback;
    return given ? given : &unknown;
}

bool nde_has_setting(const nde_model_node *node, const char *name)
{
    return given_setting(node, name);
}

bool nde_setting_is(const nde_model_node *node, const char *name, const char *choice)
{
    const nde_setting *setting = nde_setting_of(node, name);
    return setting->kind == NDE_SETTING_STRING && setting->string && strcmp(setting->string, choice) == 0;
}

static int32_t read_input(const nde_node_call *call, int32_t position, void *items, int32_t capacity, nde_dtype dtype)
{
    nde_scope *s = call->scope;
    nde_array *x = nde_input_at(call, position);
    if (!x)
        return nde_scope_is_ok(s) ? 0 : -1;
    if (x->size > capacity)
        nde_scope_fail(s, NDE_ERROR_SHAPE, "input %d has %" PRId64 " elements, and may have %d at most", position,
                       x->size, capacity);
    else if (dtype == NDE_INT64 && nde_is_float(x->dtype))
        nde_scope_fail(s, NDE_ERROR_DTYPE, "input %d must have integers, not %s", position, nde_dtype_name(x->dtype));
    return nde_read(s, nde_in_dtype(s, x, dtype), items, x->size, dtype) == NDE_OK ? (int32_t)x->size : -1;
}

int32_t nde_read_integers(const nde_node_call *call, int32_t position, int64_t *items, int32_t capacity)
{
    return read_input(call, position, items, capacity, NDE_INT64);
}

int32_t nde_read_reals(const nde_node_call *call, int32_t position, double *items, int32_t capacity)
{
    return read_input(call, position, items, capacity, NDE_FLOAT64);
}

int32_t nde_read_list(const nde_node_call *call, const char *setting, int32_t position, int64_t *items,
                      int32_t capacity)
{
    const nde_setting *list = given_setting(call->node, setting);
    if (!list)
        return nde_read_integers(call, position, items, capacity);
    const int32_t count = list->kind == NDE_SETTING_INT ? 1 : list->count;
    if (count > capacity)
        nde_scope_fail(call->scope, NDE_ERROR_SHAPE, "%s has %d items, and may have %d at most", setting, count,
                       capacity);
    if (!nde_scope_is_ok(call->scope))
        return -1;
    for (int32_t i = 0; i < count; i++)
        items[i] = list->kind == NDE_SETTING_INT ? list->integer : list->integers[i];
    return count;
}

nde_dtype nde_dtype_of_onnx(int64_t number)
{
    enum { NONE = NDE_DEFAULT_DTYPE };
    static const nde_dtype dtypes[] = {NONE,       NDE_FLOAT32, NDE_UINT8, NDE_INT8, NDE_UINT16,  NDE_INT16,
                                       NDE_INT32,  NDE_INT64,   NONE,      NDE_BOOL, NDE_FLOAT16, NDE_FLOAT64,
                                       NDE_UINT32, NDE_UINT64,  NONE,      NONE,     NDE_BFLOAT16};
    return number >= 0 && number < (int64_t)(sizeof dtypes / sizeof dtypes[0]) ? dtypes[number] : NONE;
}
