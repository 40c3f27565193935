/* Attributes are strings in Python's spelling: "3", "True", "1e-05", "(1, None)". */
#include "io/mxnet/translation.h"

#include "io/stream/fault.h"

#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Where and how to train or compute, on any operator. The second kind may follow an input's name. */
static const char general_hints[] = "ctx ctx_group workspace cudnn_off cudnn_tune force_mirroring mirror_stage";
static const char *const hint_endings[] = {"lr_mult", "wd_mult"};

void *nde_mxnet_fail(nde_translation *t, const char *format, ...)
{
    char cause[NDE_MESSAGE_SIZE / 2];
    va_list values;
    va_start(values, format);
    vsnprintf(cause, sizeof cause, format, values);
    va_end(values);
    return nde_scope_fail(t->scope, NDE_ERROR_FORMAT, "%s '%s': %s",
                          t->node->op ? nde_excerpt_of_name(t->node->op).text : "variable",
                          nde_excerpt_of_name(t->node->name).text, cause);
}

int32_t nde_mxnet_find_word(const char *words, const char *word)
{
    for (int32_t position = 0; words && *words; position++) {
        const size_t length = strcspn(words, " ");
        if (strncmp(words, word, length) == 0 && !word[length])
            return position;
        words += length + (words[length] == ' ');
    }
    return -1;
}

const char *nde_mxnet_string(nde_translation *t, const char *key, const char *fallback)
{
    for (int32_t i = 0; i < t->node->n_attributes; i++) {
        nde_mxnet_attribute *attribute = &t->node->attributes[i];
        if (strcmp(attribute->key, key) == 0) {
            attribute->was_read = true;
            return strcmp(attribute->value, "None") == 0 ? fallback : attribute->value;
        }
    }
    return fallback;
}

static void fail_value(nde_translation *t, const char *key, const char *wanted)
{
    const char *value = nde_mxnet_string(t, key, NULL);
    if (value)
        nde_mxnet_fail(t, "its %s is '%s', which is not %s", key, nde_excerpt_of(value, strlen(value)).text, wanted);
    else
        nde_mxnet_fail(t, "it lacks the attribute %s", key);
}

static const char *after_blanks(const char *text)
{
    return text + strspn(text, " \t\n");
}

/* Gives what follows it, or NULL. The bound leaves room for sums, and for NDE_NONE. Python 2 wrote 3L for a long. */
static const char *parse_integer(const char *text, int64_t *value)
{
    static const int64_t bound = INT64_C(1) << 60;
    char *end;
    *value = nde_clamp(strtoll(text, &end, 10), -bound, bound);
    return end == text ? NULL : after_blanks(end + (*end == 'L'));
}

int64_t nde_mxnet_int(nde_translation *t, const char *key, int64_t fallback)
{
    const char *text = nde_mxnet_string(t, key, NULL);
    if (!text && fallback != NDE_MXNET_REQUIRED)
        return fallback;
    const int32_t truth = text ? nde_mxnet_find_word("False True false true", text) : -1;
    if (truth >= 0)
        return truth % 2;
    int64_t value = 0;
    const char *end = text ? parse_integer(text, &value) : NULL;
    if (!end || *end)
        fail_value(t, key, "an integer");
    return value;
}

double nde_mxnet_float(nde_translation *t, const char *key, double fallback)
{
    const char *text = nde_mxnet_string(t, key, NULL);
    if (!text)
        return fallback;
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0); /* the program's own may want a decimal comma */
    if (!plain) {
        nde_scope_fail(t->scope, NDE_ERROR_MEMORY, "out of memory");
        return fallback;
    }
    char *end;
    const double value = strtod_l(text, &end, plain);
    freelocale(plain);
    if (end == text || *after_blanks(end))
        fail_value(t, key, "a number");
    return value;
}

double nde_mxnet_required_float(nde_translation *t, const char *key)
{
    if (!nde_mxnet_string(t, key, NULL))
        fail_value(t, key, "a number");
    return nde_mxnet_float(t, key, 0);
}

static bool parse_tuple(const char *text, nde_mxnet_tuple *tuple)
{
    const int closer = *text == '(' ? ')' : *text == '[' ? ']' : '\0';
    text = after_blanks(text + (closer != '\0'));
    while (*text != closer) {
        if (tuple->count == (int32_t)(sizeof tuple->items / sizeof *tuple->items))
            return false;
        int64_t *item = &tuple->items[tuple->count++];
        *item = NDE_NONE;
        text = strncmp(text, "None", 4) == 0 ? after_blanks(text + 4) : parse_integer(text, item);
        if (!text || (*text != ',' && *text != closer))
            return false;
        text = after_blanks(text + (*text == ','));
    }
    return !closer || !*after_blanks(text + 1);
}

nde_mxnet_tuple nde_mxnet_ints(nde_translation *t, const char *key)
{
    nde_mxnet_tuple tuple = {0};
    if (parse_tuple(after_blanks(nde_mxnet_string(t, key, "")), &tuple))
        return tuple;
    fail_value(t, key, "a short tuple of integers");
    return (nde_mxnet_tuple){0};
}

void nde_mxnet_refuse_value(nde_translation *t, const char *key)
{
    const char *value = nde_mxnet_string(t, key, "None");
    nde_add_refusal(t->refusals, "%s: %s=%s", t->node->op, key, nde_excerpt_of(value, strlen(value)).text);
}

int32_t nde_mxnet_choice(nde_translation *t, const char *key, const char *words)
{
    const char *value = nde_mxnet_string(t, key, NULL);
    const int32_t position = value ? nde_mxnet_find_word(words, value) : 0;
    if (position < 0)
        nde_mxnet_refuse_value(t, key);
    return position < 0 ? 0 : position;
}

nde_dtype nde_mxnet_dtype(nde_translation *t)
{
    return nde_mxnet_choice(t, "dtype", "float32 float64 float16 uint8 int32 int8 int64 bool"); /* by their numbers */
}

static bool ends_with(const char *text, const char *ending)
{
    return strlen(text) >= strlen(ending) && strcmp(text + strlen(text) - strlen(ending), ending) == 0;
}

static bool is_hint(const nde_mxnet_operator *op, const char *key)
{
    for (size_t i = 0; i < sizeof hint_endings / sizeof *hint_endings; i++)
        if (ends_with(key, hint_endings[i]))
            return true;
    return (strncmp(key, "__", 2) == 0 && ends_with(key, "__")) || nde_mxnet_find_word(general_hints, key) >= 0 ||
           nde_mxnet_find_word(op->hints, key) >= 0;
}

void nde_mxnet_refuse_unread(nde_translation *t)
{
    for (int32_t i = 0; i < t->node->n_attributes; i++) {
        const nde_mxnet_attribute *attribute = &t->node->attributes[i];
        if (!attribute->was_read && !is_hint(t->op, attribute->key) && strcmp(attribute->value, "None") != 0)
            nde_add_refusal(t->refusals, "%s: attribute %s", t->node->op,
                            nde_excerpt_of(attribute->key, strlen(attribute->key)).text);
    }
}
