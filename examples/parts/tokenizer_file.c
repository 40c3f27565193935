/* Reading tokenizer.json, and refusing what tokenizer.c does not implement. */
#include "command.h"
#include "folder.h"
#include "tokenizer.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistr.h>

#define FILE_NAME "tokenizer.json"

/* Patterns are written for Oniguruma, so only those that mean the same to PCRE2 are taken. */
#define GPT_2_WORDS "'s|'t|'re|'ve|'m|'ll|'d| ?\\p{L}+| ?\\p{N}+| ?[^\\s\\p{L}\\p{N}]+|\\s+(?!\\S)|\\s+"
#define LLAMA_3_WORDS(digits)                                                                                          \
    "(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\\r\\n\\p{L}\\p{N}]?\\p{L}+|" digits                                               \
    "| ?[^\\s\\p{L}\\p{N}]+[\\r\\n]*|\\s*[\\r\\n]+|\\s+(?!\\S)|\\s+"
static const char *const known_patterns[] = {GPT_2_WORDS, LLAMA_3_WORDS("\\p{N}{1,3}"), LLAMA_3_WORDS("\\p{N}"), NULL};

/* ---- The steps around the model ---- */

static bool add_pattern(tokenizer *t, const char *pattern)
{
    if (t->n_patterns == MOST_PATTERNS)
        return complain(FILE_NAME ": pre_tokenizer has more than %d steps", MOST_PATTERNS);
    int error = 0;
    PCRE2_SIZE offset = 0;
    pcre2_code *code =
        pcre2_compile((PCRE2_SPTR)pattern, PCRE2_ZERO_TERMINATED, PCRE2_UTF | PCRE2_UCP, &error, &offset, NULL);
    t->patterns[t->n_patterns++] = code;
    return code || complain("cannot compile a pattern: PCRE2 error %d", error);
}

static bool read_cutting_step(tokenizer *t, const json_t *step, bool is_last)
{
    static const char where[] = FILE_NAME ": pre_tokenizer";
    if (is_last != setting_is(step, "type", "ByteLevel"))
        return complain("%s: ByteLevel must be the last step, and no other", where);
    if (is_last)
        return require_unset(where, step, (const char *[]){"add_prefix_space", NULL}) &&
               (json_is_false(setting(step, "use_regex")) || add_pattern(t, GPT_2_WORDS));
    if (setting_is(step, "type", "Digits"))
        return add_pattern(t, json_is_true(setting(step, "individual_digits")) ? "\\p{N}" : "\\p{N}+");
    if (!setting_is(step, "type", "Split"))
        return refuse_setting(where, step, "type");
    if (!setting_is(step, "behavior", "Isolated"))
        return refuse_setting(where, step, "behavior");
    for (const char *const *known = known_patterns; *known; known++)
        if (setting_is(setting(step, "pattern"), "Regex", *known))
            return require_unset(where, step, (const char *[]){"invert", NULL}) && add_pattern(t, *known);
    return refuse_setting(where, step, "pattern");
}

static bool read_id(const tokenizer *t, const json_t *value, int32_t *id)
{
    const json_int_t number = json_is_integer(value) ? json_integer_value(value) : -1;
    *id = number >= 0 && number < t->n_ids ? (int32_t)number : NO_TOKEN;
    return *id != NO_TOKEN ||
           complain(FILE_NAME ": a token's id is not from 0 to %" PRId64 ", as vocab_size demands", t->n_ids - 1);
}

/* A template may put one token before the text. */
static bool read_finishing_step(tokenizer *t, const json_t *step, bool is_last)
{
    static const char where[] = FILE_NAME ": post_processor";
    (void)is_last;
    if (!step || setting_is(step, "type", "ByteLevel"))
        return true;
    if (!setting_is(step, "type", "TemplateProcessing"))
        return refuse_setting(where, step, "type");
    const json_t *items = setting(step, "single");
    const size_t count = json_array_size(items);
    if (count == 1 && setting(json_array_get(items, 0), "Sequence"))
        return true;
    const char *name = json_string_value(setting(setting(json_array_get(items, 0), "SpecialToken"), "id"));
    const json_t *ids = name ? setting(setting(setting(step, "special_tokens"), name), "ids") : NULL;
    if (count != 2 || !setting(json_array_get(items, 1), "Sequence") || json_array_size(ids) != 1 ||
        t->first_token != NO_TOKEN)
        return refuse_setting(where, step, "single");
    return read_id(t, json_array_get(ids, 0), &t->first_token);
}

/* One step, or a Sequence that has them under `key`. */
static bool read_steps(tokenizer *t, const json_t *steps, const char *key,
                       bool (*read_step)(tokenizer *, const json_t *, bool is_last))
{
    const size_t count = setting_is(steps, "type", "Sequence") ? json_array_size(setting(steps, key)) : 0;
    for (size_t i = 0; i < count; i++)
        if (!read_step(t, json_array_get(setting(steps, key), i), i + 1 == count))
            return false;
    return count > 0 || read_step(t, steps, true);
}

/* ---- The vocabulary ---- */

/* The file spells a printable byte of Latin-1 as itself, and the 68 others in order from U+0100. -1 for no byte. */
static int byte_spelled(ucs4_t c)
{
    if (c < 0x100)
        return (c > ' ' && c < 0x7F) || (c > 0xA0 && c != 0xAD) ? (int)c : -1;
    const int n = (int)c - 0x100;
    return n <= ' ' ? n : n < 67 ? n - 33 + 0x7F : n == 67 ? 0xAD : -1;
}

/* Writes at *end, and moves that on. Returns false if the name is not spelled so, and then stands for itself. */
static bool spell(spelling *token, const char *name, char **end)
{
    ucs4_t c = 0;
    const uint8_t *rest = (const uint8_t *)name;
    token->bytes = *end;
    token->length = 0;
    while ((rest = u8_next(&c, rest)) && byte_spelled(c) >= 0)
        (*end)[token->length++] = (char)byte_spelled(c);
    if (rest)
        token->length = (int32_t)(stpcpy(*end, name) - *end);
    *end += token->length;
    return !rest;
}

static bool read_added_tokens(tokenizer *t, const json_t *list, char *end)
{
    static const char where[] = FILE_NAME ": added_tokens";
    for (; t->n_added < json_array_size(list); t->n_added++) {
        const json_t *entry = json_array_get(list, t->n_added);
        const char *content = json_string_value(setting(entry, "content"));
        added_token *added = &t->added[t->n_added];
        if (!content || !*content)
            return refuse_setting(where, entry, "content");
        *added = (added_token){{end, (int32_t)strlen(content), 0}, json_is_true(setting(entry, "special"))};
        if (!require_unset(where, entry, (const char *[]){"single_word", "lstrip", "rstrip", NULL}) ||
            !read_id(t, setting(entry, "id"), &added->text.id))
            return false;
        end = stpcpy(end, content);
        t->spellings[added->text.id] = added->is_special ? (spelling){0} : added->text;
    }
    return true;
}

static bool read_vocabulary(tokenizer *t, json_t *vocabulary, const json_t *added, bool takes_whole_words)
{
    const char *name = NULL;
    json_t *value = NULL;
    size_t bytes = 1;
    if (json_object_size(vocabulary) == 0)
        return complain(FILE_NAME ": the model has no vocab");
    json_object_foreach(vocabulary, name, value) bytes += strlen(name);
    for (size_t i = 0; i < json_array_size(added); i++)
        bytes += json_string_length(setting(json_array_get(added, i), "content"));
    char *end = t->bytes = malloc(bytes);
    t->spellings = calloc((size_t)t->n_ids, sizeof *t->spellings);
    t->added = calloc(json_array_size(added) + 1, sizeof *t->added);
    t->whole_words = takes_whole_words ? calloc(json_object_size(vocabulary), sizeof *t->whole_words) : NULL;
    if (!end || !t->spellings || !t->added || (takes_whole_words && !t->whole_words))
        return complain("out of memory");

    json_object_foreach(vocabulary, name, value)
    {
        spelling token;
        const bool is_bytes = spell(&token, name, &end);
        if (!read_id(t, value, &token.id))
            return false;
        t->spellings[token.id] = token;
        if (is_bytes && token.length == 1)
            t->of_byte[(unsigned char)*token.bytes] = token.id;
        if (is_bytes && t->whole_words)
            t->whole_words[t->n_whole_words++] = token;
    }
    if (t->whole_words)
        qsort(t->whole_words, t->n_whole_words, sizeof *t->whole_words, compare_spellings);
    return read_added_tokens(t, added, end);
}

static int32_t id_of(const json_t *vocabulary, const char *name)
{
    const json_t *id = json_object_get(vocabulary, name);
    return id ? (int32_t)json_integer_value(id) : NO_TOKEN;
}

/* A merge is "left right" or ["left", "right"]. */
static bool read_merge(merge_rule *rule, const json_t *entry, const json_t *vocabulary)
{
    const char *left = json_string_value(json_array_size(entry) == 2 ? json_array_get(entry, 0) : entry);
    const size_t length = !left ? 0 : json_is_array(entry) ? strlen(left) : strcspn(left, " ");
    const char *right = left && left[length] ? left + length + 1 : json_string_value(json_array_get(entry, 1));
    char *joined = left && right ? malloc(length + strlen(right) + 1) : NULL;
    if (!joined)
        return false;
    memcpy(joined, left, length);
    joined[length] = '\0';
    rule->left = id_of(vocabulary, joined);
    rule->right = id_of(vocabulary, right);
    memcpy(joined + length, right, strlen(right) + 1);
    rule->joined = id_of(vocabulary, joined);
    free(joined);
    return rule->left != NO_TOKEN && rule->right != NO_TOKEN && rule->joined != NO_TOKEN;
}

static int compare_ranked_merges(const void *a, const void *b)
{
    const int order = compare_merges(a, b);
    return order ? order : ((const merge_rule *)a)->rank - ((const merge_rule *)b)->rank;
}

static bool read_merges(tokenizer *t, const json_t *list, const json_t *vocabulary)
{
    const size_t count = json_array_size(list);
    if (!json_is_array(list))
        return complain(FILE_NAME ": the model has no merges");
    t->merges = calloc(count + 1, sizeof *t->merges);
    if (!t->merges)
        return complain("out of memory");
    for (size_t i = 0; i < count; i++) {
        t->merges[i].rank = (int32_t)i;
        if (!read_merge(&t->merges[i], json_array_get(list, i), vocabulary))
            return complain(FILE_NAME ": merge %zu is not two tokens that make a third", i);
    }
    /* Of a pair that is listed twice, the later one holds. */
    qsort(t->merges, count, sizeof *t->merges, compare_ranked_merges);
    for (size_t i = 0; i < count; i++)
        if (i + 1 == count || compare_merges(&t->merges[i], &t->merges[i + 1]) != 0)
            t->merges[t->n_merges++] = t->merges[i];
    return true;
}

static bool read_tokenizer(tokenizer *t, const json_t *root)
{
    static const char *const unset[] = {"dropout", "byte_fallback", "continuing_subword_prefix", "end_of_word_suffix",
                                        NULL};
    const json_t *model = setting(root, "model");
    json_t *vocabulary = setting(model, "vocab");
    if (!setting_is(model, "type", "BPE"))
        return refuse_setting(FILE_NAME ": model", model, "type");
    if (!setting_is(setting(root, "decoder"), "type", "ByteLevel"))
        return refuse_setting(FILE_NAME, root, "decoder");
    if (!require_unset(FILE_NAME, root, (const char *[]){"normalizer", NULL}) ||
        !require_unset(FILE_NAME ": model", model, unset) ||
        !read_steps(t, setting(root, "pre_tokenizer"), "pretokenizers", read_cutting_step) ||
        !read_steps(t, setting(root, "post_processor"), "processors", read_finishing_step) ||
        !read_vocabulary(t, vocabulary, setting(root, "added_tokens"), json_is_true(setting(model, "ignore_merges"))))
        return false;
    for (int byte = 0; byte < 256; byte++)
        if (t->of_byte[byte] == NO_TOKEN && setting(model, "unk_token"))
            return refuse_setting(FILE_NAME ": model", model, "unk_token");
    return read_merges(t, setting(model, "merges"), vocabulary);
}

bool tokenizer_load(tokenizer *t, const char *folder, int64_t n_ids)
{
    *t = (tokenizer){.n_ids = n_ids, .first_token = NO_TOKEN};
    for (int byte = 0; byte < 256; byte++)
        t->of_byte[byte] = NO_TOKEN;
    json_t *root = read_json(folder, FILE_NAME);
    const bool ok = root && read_tokenizer(t, root);
    json_decref(root);
    return ok;
}

void tokenizer_free(tokenizer *t)
{
    for (int i = 0; i < t->n_patterns; i++)
        pcre2_code_free(t->patterns[i]);
    free(t->bytes);
    free(t->spellings);
    free(t->whole_words);
    free(t->merges);
    free(t->added);
}
