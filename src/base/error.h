#ifndef NDE_BASE_ERROR_H
#define NDE_BASE_ERROR_H

#include <ndengine/scope.h>
#include <stdarg.h>

#define NDE_PRINTF(format_at, first_at) __attribute__((format(printf, format_at, first_at)))

enum { NDE_MESSAGE_SIZE = 1024 };

typedef struct nde_error {
    nde_status status;
    nde_cause cause;
    int32_t system_error;
    char message[NDE_MESSAGE_SIZE];
} nde_error;

static inline void nde_error_clear(nde_error *error)
{
    error->status = NDE_OK;
    error->message[0] = '\0';
}

/* Both return `status`, and clear the cause and the system's error. */
nde_status nde_error_set(nde_error *error, nde_status status, const char *format, ...) NDE_PRINTF(3, 4);
nde_status nde_error_vset(nde_error *error, nde_status status, const char *format, va_list values) NDE_PRINTF(3, 0);

/* Puts "name: " before the message. */
nde_status nde_error_name(nde_error *error, const char *name);

/* "(2, 3)", for a message. A long list ends in "...". */
typedef struct nde_list_text {
    char text[256];
} nde_list_text;
const char *nde_spell_list(nde_list_text *out, const int64_t *items, int32_t count);
#define NDE_LIST_TEXT(items, count) nde_spell_list(&(nde_list_text){{0}}, items, count)

/* The same with "?" for NDE_OPEN, for anything that has a shape and an ndim. */
const char *nde_spell_shape(nde_list_text *out, const int64_t *shape, int32_t ndim);
#define NDE_SHAPE_TEXT(x) nde_spell_shape(&(nde_list_text){{0}}, (x)->shape, (x)->ndim)

#endif
