/* Lays out an array's elements in brackets, rows and wrapped lines, as NumPy's str() does. */
#include "base/alloc.h"
#include "base/float_mode.h"
#include "ndarray/exec/array.h"
#include "print/elide.h"
#include "print/float_text.h"

#include <inttypes.h>
#include <ndengine/ndengine.h>
#include <stdio.h>

enum { LINE_WIDTH = 75 };

typedef struct printer {
    const nde_shown *shown;
    nde_dtype dtype; /* of a complex array, that of the parts */
    nde_float_style float_style, part_styles[2];
    int integer_width;
    int64_t next_element;

    char *buffer;
    int64_t capacity;
    int64_t length; /* of the whole text, which may not fit */
    int column;
    int held_blanks; /* written only once something follows them on their line */
} printer;

static void store(printer *p, char c)
{
    if (p->length < p->capacity - 1)
        p->buffer[p->length] = c;
    p->length++;
}

static void put(printer *p, const char *text)
{
    for (; *text; text++, p->column++) {
        if (*text == ' ') {
            p->held_blanks++;
            continue;
        }
        for (; p->held_blanks > 0; p->held_blanks--)
            store(p, ' ');
        store(p, *text);
    }
}

static void break_line(printer *p, int newlines, int indent)
{
    for (int i = 0; i < newlines; i++)
        store(p, '\n');
    p->column = p->held_blanks = indent;
}

/* An integer or a bool, right-aligned. */
static nde_word exact_word(const printer *p, int64_t index)
{
    const int64_t *signed_values = p->shown->values;
    const uint64_t *unsigned_values = p->shown->values;
    nde_word word;
    if (p->dtype == NDE_BOOL)
        word.length =
            snprintf(word.text, sizeof word.text, "%*s", p->integer_width, signed_values[index] ? "True" : "False");
    else if (p->dtype == NDE_UINT64)
        word.length = snprintf(word.text, sizeof word.text, "%*" PRIu64, p->integer_width, unsigned_values[index]);
    else
        word.length = snprintf(word.text, sizeof word.text, "%*" PRId64, p->integer_width, signed_values[index]);
    return word;
}

static nde_word element_word(const printer *p, int64_t index)
{
    if (p->shown->wide_dtype == NDE_COMPLEX128) {
        const double *parts = (const double *)p->shown->values + 2 * index;
        return p->shown->ndim == 0 ? nde_complex_scalar_word(parts, p->dtype)
                                   : nde_complex_element_word(parts, p->part_styles);
    }
    if (p->shown->wide_dtype != NDE_FLOAT64)
        return exact_word(p, index);
    double value = ((const double *)p->shown->values)[index];
    return p->shown->ndim == 0 ? nde_float_scalar_word(value, p->dtype)
                               : nde_float_element_word(value, &p->float_style);
}

static void align_elements(printer *p)
{
    if (p->shown->wide_dtype == NDE_FLOAT64)
        p->float_style = nde_float_style_for(p->shown->values, p->shown->count, p->dtype);
    else if (p->shown->wide_dtype == NDE_COMPLEX128)
        nde_complex_styles_for(p->part_styles, p->shown->values, p->shown->count, p->dtype);
    else if (p->dtype == NDE_BOOL)
        p->integer_width = sizeof "False" - 1; /* even if all are true */
    else
        for (int64_t i = 0; i < p->shown->count; i++)
            p->integer_width = exact_word(p, i).length; /* never less than it was */
}

/* Each line leaves room for all the closing brackets, and takes at least one word. */
static void put_wrapped(printer *p, nde_word word)
{
    int depth = p->shown->ndim;
    if (p->column > depth && p->column + word.length > LINE_WIDTH - depth)
        break_line(p, 1, depth);
    put(p, word.text);
}

static void put_separator(printer *p, int32_t axis)
{
    int inner_axes = p->shown->ndim - 1 - axis;
    if (inner_axes == 0)
        put(p, " ");
    else
        break_line(p, inner_axes, axis + 1);
}

static void put_axis(printer *p, int32_t axis)
{
    bool is_row = axis == p->shown->ndim - 1;
    put(p, "[");
    for (int64_t i = 0; i < p->shown->shape[axis]; i++) {
        if (i > 0)
            put_separator(p, axis);
        if (i == NDE_EDGE_ITEMS && p->shown->elided[axis]) {
            put_wrapped(p, (nde_word){"...", 3});
            put_separator(p, axis);
        }
        if (is_row)
            put_wrapped(p, element_word(p, p->next_element++));
        else
            put_axis(p, axis + 1);
    }
    put(p, "]");
}

static void put_array(printer *p)
{
    if (p->shown->count == 0) {
        put(p, "[]");
    } else if (p->shown->ndim == 0) {
        put(p, element_word(p, 0).text);
    } else {
        align_elements(p);
        put_axis(p, 0);
    }
}

static bool check_arguments(nde_scope *s, const nde_array *a, const char *buffer, int64_t capacity)
{
    if (!a)
        nde_scope_fail(s, NDE_ERROR_ARGUMENT, "format: the array is NULL");
    else if (capacity < 0)
        nde_scope_fail(s, NDE_ERROR_ARGUMENT, "format: the capacity, %" PRId64 ", is negative", capacity);
    else if (!buffer && capacity > 0)
        nde_scope_fail(s, NDE_ERROR_ARGUMENT, "format: the buffer is NULL, but its capacity is %" PRId64, capacity);
    else
        return nde_check_array(s, "format", a);
    return false;
}

int64_t nde_format(nde_scope *s, nde_array *a, char *buffer, int64_t capacity)
{
    nde_shown shown;
    if (!nde_scope_enter(s, "format") || !check_arguments(s, a, buffer, capacity) || !nde_read_shown(s, a, &shown))
        return -1;

    printer p = {.shown = &shown, .dtype = nde_part_dtype(a->dtype), .buffer = buffer, .capacity = capacity};
    nde_float_mode callers_mode = nde_float_mode_enter();
    put_array(&p);
    nde_float_mode_leave(callers_mode);
    if (capacity > 0)
        buffer[p.length < capacity ? p.length : capacity - 1] = '\0';
    nde_free(shown.values);
    return p.length;
}
