#include "base/error.h"

#include <inttypes.h>
#include <stdio.h>

nde_status nde_error_vset(nde_error *error, nde_status status, const char *format, va_list values)
{
    error->status = status;
    error->cause = error->system_error = 0;
    (void)vsnprintf(error->message, sizeof error->message, format, values);
    return status;
}

nde_status nde_error_set(nde_error *error, nde_status status, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    nde_error_vset(error, status, format, values);
    va_end(values);
    return status;
}

nde_status nde_error_name(nde_error *error, const char *name)
{
    const nde_error plain = *error;
    nde_error_set(error, plain.status, "%s: %s", name, plain.message);
    error->cause = plain.cause;
    error->system_error = plain.system_error;
    return plain.status;
}

static const char *spell(nde_list_text *out, const int64_t *items, int32_t count, bool is_shape)
{
    enum { LONGEST_ITEM = 22 };
    size_t used = 0, room = sizeof out->text;
    int32_t i = 0;
    out->text[used++] = '(';
    for (; i < count && used + LONGEST_ITEM + sizeof ", ...)" < room; i++)
        used += (size_t)(is_shape && items[i] == NDE_OPEN
                             ? snprintf(out->text + used, room - used, "%s?", i ? ", " : "")
                             : snprintf(out->text + used, room - used, "%s%" PRId64, i ? ", " : "", items[i]));
    (void)snprintf(out->text + used, room - used, "%s)", i < count ? ", ..." : "");
    return out->text;
}

const char *nde_spell_list(nde_list_text *out, const int64_t *items, int32_t count)
{
    return spell(out, items, count, false);
}

const char *nde_spell_shape(nde_list_text *out, const int64_t *shape, int32_t ndim)
{
    return spell(out, shape, ndim, true);
}
