/* JSON text into Jansson's values.
 *
 * Jansson's own parser does not notice when its buffer cannot grow. It then drops a byte of a string, reads past the
 * buffer, or aborts. */
#include "io/stream/json_members.h"

#include "base/alloc.h"
#include "base/utf8.h"

#include <string.h>

static json_t *refuse(nde_json_text *text, const char *cause)
{
    nde_file_fail(text->fault, NDE_ERROR_FORMAT, "bad header: at its byte %td: %s near \"%s\"",
                  text->next - text->start, cause, nde_excerpt_of(text->next, (size_t)(text->end - text->next)).text);
    return NULL;
}

static json_t *allocated(nde_json_text *text, json_t *value)
{
    if (!value)
        nde_file_fail_memory(text->fault);
    return value;
}

/* ---- Strings ---- */

/* The UTF-16 unit of the \uXXXX that is next, or -1. */
static int32_t take_unit(const char **at, const char *end)
{
    static const char digits[] = "0123456789abcdef";
    enum { ESCAPE_BYTES = 6 };
    if (end - *at < ESCAPE_BYTES || (*at)[0] != '\\' || (*at)[1] != 'u')
        return -1;
    int32_t unit = 0;
    for (int i = 2; i < ESCAPE_BYTES; i++) {
        const char c = (*at)[i], *digit = strchr(digits, c >= 'A' && c <= 'F' ? c - 'A' + 'a' : c);
        if (!digit || !c)
            return -1;
        unit = 16 * unit + (int32_t)(digit - digits);
    }
    *at += ESCAPE_BYTES;
    return unit;
}

/* The character of the escape that is next, or -1. A byte follows the backslash. */
static int32_t take_escape(const char **at, const char *end)
{
    enum { HIGH = 0xd800, LOW = 0xdc00, PAST = 0xe000 };
    static const char letters[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
    const char *letter = memchr(letters, (*at)[1], sizeof letters - 1);
    if (letter) {
        *at += 2;
        return meanings[letter - letters];
    }
    const int32_t first = take_unit(at, end);
    if (first < HIGH || first >= PAST)
        return first;
    const int32_t second = first < LOW ? take_unit(at, end) : -1;
    return second >= LOW && second < PAST ? 0x10000 + ((first - HIGH) << 10) + second - LOW : -1;
}

static char *put_utf8(char *out, int32_t code)
{
    static const int leads[] = {0, 0xc0, 0xe0, 0xf0};
    int later = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    *out++ = (char)(leads[later] | code >> 6 * later);
    while (later-- > 0)
        *out++ = (char)(0x80 | (code >> 6 * later & 0x3f));
    return out;
}

/* Returns the end of what it wrote, which is no longer than the text; NULL for a bad escape. */
static char *unescape(const char *at, const char *end, char *out)
{
    while (at < end) {
        if (*at != '\\') {
            *out++ = *at++;
            continue;
        }
        const int32_t code = take_escape(&at, end);
        if (code < 0)
            return NULL;
        out = put_utf8(out, code);
    }
    return out;
}

static json_t *take_string(nde_json_text *text)
{
    const char *first = text->next, *quote = first;
    while (quote < text->end && *quote != '"' && (unsigned char)*quote >= ' ')
        quote += *quote == '\\' && quote + 1 < text->end ? 2 : 1;
    if (quote == text->end || *quote != '"')
        return refuse(text, "a string has no end, or a control character");
    if (!nde_is_utf8(first, (size_t)(quote - first)))
        return refuse(text, "a string is not UTF-8");
    char *bytes = nde_malloc((size_t)(quote - first));
    if (!bytes)
        return allocated(text, NULL);
    const char *end = unescape(first, quote, bytes);
    json_t *string = end ? allocated(text, json_stringn_nocheck(bytes, (size_t)(end - bytes)))
                         : refuse(text, "a string has a bad escape");
    nde_free(bytes);
    text->next = quote + 1;
    return string;
}

/* ---- Numbers ---- */

static bool take_one_of(nde_json_text *text, const char *choices)
{
    const bool is_there = text->next < text->end && *text->next && strchr(choices, *text->next);
    text->next += is_there;
    return is_there;
}

static bool take_digits(nde_json_text *text)
{
    const char *first = text->next;
    while (text->next < text->end && *text->next >= '0' && *text->next <= '9')
        text->next++;
    return text->next > first;
}

/* No format of ours uses the value of a number that is not an integer, so that is only checked. */
static json_t *take_number(nde_json_text *text)
{
    const int sign = take_one_of(text, "-") ? -1 : 1;
    const char *digit = text->next;
    bool ok = take_digits(text) && (*digit != '0' || text->next == digit + 1);
    const char *end = text->next;
    if (ok && take_one_of(text, "."))
        ok = take_digits(text);
    if (ok && take_one_of(text, "eE")) {
        take_one_of(text, "+-");
        ok = take_digits(text);
    }
    if (!ok)
        return refuse(text, "invalid token");
    if (text->next > end)
        return allocated(text, json_real(0));
    json_int_t value = 0;
    for (; digit < end; digit++)
        if (__builtin_mul_overflow(value, 10, &value) || __builtin_add_overflow(value, sign * (*digit - '0'), &value))
            return refuse(text, "too big integer");
    return allocated(text, json_integer(value));
}

/* ---- Lists and objects ---- */

static bool add_item(nde_json_text *text, void *list)
{
    json_t *item = nde_json_parse(text);
    return item && (json_array_append_new(list, item) == 0 || nde_file_fail_memory(text->fault));
}

static bool add_member(nde_json_text *text, const json_t *key, void *object)
{
    const char *name = json_string_value(key);
    if (strlen(name) != json_string_length(key))
        return refuse(text, "NUL in an object key");
    if (json_object_get(object, name))
        return refuse(text, "duplicate object key");
    json_t *value = nde_json_parse(text);
    return value && (json_object_set_new_nocheck(object, name, value) == 0 || nde_file_fail_memory(text->fault));
}

json_t *nde_json_parse(nde_json_text *text)
{
    if (nde_json_accept(text, "\""))
        return take_string(text);
    if (nde_json_accept(text, "true"))
        return json_true();
    if (nde_json_accept(text, "false"))
        return json_false();
    if (nde_json_accept(text, "null"))
        return json_null();
    const char first = text->next < text->end ? *text->next : '\0';
    if (first != '[' && first != '{')
        return take_number(text);
    json_t *value = allocated(text, first == '[' ? json_array() : json_object());
    if (value &&
        (first == '[' ? nde_json_walk_list(text, add_item, value) : nde_json_walk_object(text, add_member, value)))
        return value;
    json_decref(value);
    return NULL;
}
