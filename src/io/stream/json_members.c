#include "io/stream/json_members.h"

#include <errno.h>
#include <float.h>
#include <string.h>

enum { MAX_NESTED_BYTES = 64 << 10 };

static size_t bytes_left(const nde_json_text *text)
{
    return (size_t)(text->end - text->next);
}

char nde_json_peek(nde_json_text *text)
{
    while (text->next < text->end && *text->next && strchr(" \t\r\n", *text->next))
        text->next++;
    return text->next < text->end ? *text->next : '\0';
}

bool nde_json_accept(nde_json_text *text, const char *token)
{
    size_t size = strlen(token);
    if (nde_json_peek(text) != *token || bytes_left(text) < size || memcmp(text->next, token, size) != 0)
        return false;
    text->next += size;
    return true;
}

static bool expected(nde_json_text *text, const char *wanted)
{
    if (text->next == text->end)
        return nde_file_fail(text->fault, NDE_ERROR_FORMAT, "bad header: expected %s at its end", wanted);
    return nde_file_fail(text->fault, NDE_ERROR_FORMAT, "bad header: expected %s at \"%s\"", wanted,
                         nde_excerpt_of(text->next, bytes_left(text)).text);
}

bool nde_json_expect_end(nde_json_text *text)
{
    nde_json_peek(text);
    return text->next == text->end || expected(text, "only padding");
}

bool nde_json_fail_depth(nde_json_text *text)
{
    return nde_file_fail(text->fault, NDE_ERROR_FORMAT, "bad header: its nesting is over the limit of %d",
                         NDE_MAX_JSON_DEPTH);
}

/* Counts brackets up to the end of the list or object that comes next. Its grammar is left to Jansson. */
static bool check_nested_value(nde_json_text *text)
{
    bool in_string = false;
    int depth = 0;
    for (size_t i = 0; i < bytes_left(text); i++) {
        char c = text->next[i];
        if (i >= MAX_NESTED_BYTES)
            return nde_file_fail(text->fault, NDE_ERROR_FORMAT, "bad header: an entry is over the limit of %d bytes",
                                 MAX_NESTED_BYTES);
        /* Jansson would drop one that follows a number, and lose its place. */
        if (c == '\0')
            return nde_file_fail(text->fault, NDE_ERROR_FORMAT, "bad header: its byte %td is NUL",
                                 text->next + i - text->start);
        if (c == '"')
            in_string = !in_string;
        else if (in_string)
            i += c == '\\';
        else if ((c == '[' || c == '{') && ++depth > NDE_MAX_JSON_DEPTH)
            return nde_json_fail_depth(text);
        else if ((c == ']' || c == '}') && --depth == 0)
            break;
    }
    return true;
}

/* Jansson has no one code for a failed allocation: it gives no text, or blames the token that it could not keep. */
static bool fail_as_jansson(nde_json_text *text, const json_error_t *error)
{
    if (errno == ENOMEM || !error->text[0] || json_error_code(error) == json_error_out_of_memory)
        return nde_file_fail_memory(text->fault);
    const bool is_bad_utf8 = json_error_code(error) == json_error_invalid_utf8;
    return nde_file_fail(text->fault, NDE_ERROR_FORMAT, "bad header: at its byte %td: %s%s",
                         text->next - text->start + error->position, is_bad_utf8 ? "it is not UTF-8: " : "",
                         nde_excerpt_of_name(error->text).text);
}

json_t *nde_json_take_value(nde_json_text *text)
{
    enum { FLAGS = JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK | JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL };
    const char first = nde_json_peek(text);
    const bool is_nested = first == '[' || first == '{';
    if (is_nested && !check_nested_value(text))
        return NULL;
    json_error_t error = {0};
    errno = 0;
    json_t *value = json_loadb(text->next, bytes_left(text), FLAGS, &error);
    /* Such a number is sound JSON, and no format of ours uses its value. */
    if (!value && !is_nested && error.text[0] && json_error_code(&error) == json_error_numeric_overflow)
        value = json_real(DBL_MAX);
    if (value)
        text->next += error.position;
    else
        fail_as_jansson(text, &error);
    return value;
}

static bool walk_member(nde_json_text *text, nde_json_member_fn visit, void *context)
{
    if (nde_json_peek(text) != '"')
        return expected(text, "a name");
    json_t *key = nde_json_take_value(text);
    bool ok = key && (nde_json_accept(text, ":") || expected(text, "a colon")) && visit(text, key, context);
    json_decref(key);
    return ok;
}

bool nde_json_walk_object(nde_json_text *text, nde_json_member_fn visit, void *context)
{
    if (!nde_json_accept(text, "{"))
        return expected(text, "an object");
    if (nde_json_accept(text, "}"))
        return true;
    do {
        if (!walk_member(text, visit, context))
            return false;
    } while (nde_json_accept(text, ","));
    return nde_json_accept(text, "}") || expected(text, "a comma or a closing brace");
}

bool nde_json_walk_list(nde_json_text *text, bool (*visit)(nde_json_text *text, void *context), void *context)
{
    if (!nde_json_accept(text, "["))
        return expected(text, "a list");
    if (nde_json_accept(text, "]"))
        return true;
    do {
        if (!visit(text, context))
            return false;
    } while (nde_json_accept(text, ","));
    return nde_json_accept(text, "]") || expected(text, "a comma or a closing bracket");
}

static bool skip_value(nde_json_text *text, void *context);

static bool skip_member(nde_json_text *text, const json_t *key, void *context)
{
    (void)key;
    return skip_value(text, context);
}

static bool skip_value(nde_json_text *text, void *context)
{
    int *depth = context;
    /* Not JSON, but Python's json module writes and reads them. */
    if (nde_json_accept(text, "NaN") || nde_json_accept(text, "Infinity") || nde_json_accept(text, "-Infinity"))
        return true;
    const char first = nde_json_peek(text);
    if (first != '{' && first != '[') {
        json_t *value = nde_json_take_value(text);
        json_decref(value);
        return value;
    }
    if (++*depth > NDE_MAX_JSON_DEPTH)
        return nde_json_fail_depth(text);
    const bool ok =
        first == '{' ? nde_json_walk_object(text, skip_member, depth) : nde_json_walk_list(text, skip_value, depth);
    --*depth;
    return ok;
}

bool nde_json_skip_value(nde_json_text *text)
{
    return skip_value(text, &(int){0});
}
