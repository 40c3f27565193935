/* From text to tokens. */
#include "tokenizer.h"

#include "command.h"

#include <stdlib.h>
#include <string.h>
#include <unistr.h>

/* One of a word's tokens, in a list. */
typedef struct piece {
    int32_t id, before, after;
} piece;

typedef struct candidate {
    const merge_rule *rule;
    int32_t at;
} candidate;

typedef struct encoder {
    const tokenizer *t;
    const char *text, *subject; /* the second is what the patterns see */
    pcre2_match_data *match;
    token_list *tokens;
} encoder;

bool append_token(token_list *tokens, int32_t id)
{
    if (tokens->count == tokens->capacity) {
        const int64_t capacity = 2 * tokens->capacity + 64;
        int32_t *ids = realloc(tokens->ids, (size_t)capacity * sizeof *ids);
        if (!ids)
            return complain("out of memory");
        tokens->ids = ids;
        tokens->capacity = capacity;
    }
    tokens->ids[tokens->count++] = id;
    return true;
}

int compare_merges(const void *a, const void *b)
{
    const merge_rule *x = a, *y = b;
    return x->left != y->left ? x->left - y->left : x->right - y->right;
}

int compare_spellings(const void *a, const void *b)
{
    const spelling *x = a, *y = b;
    return x->length != y->length ? x->length - y->length : memcmp(x->bytes, y->bytes, (size_t)x->length);
}

int32_t find_added_token(const tokenizer *t, const char *text)
{
    for (size_t i = 0; i < t->n_added; i++)
        if (compare_spellings(&t->added[i].text, &(spelling){text, (int32_t)strlen(text), 0}) == 0)
            return t->added[i].text.id;
    return NO_TOKEN;
}

/* ---- Merging. The candidates are in a binary heap, so that a very long word does not take quadratic time. ---- */

typedef struct heap {
    candidate *items;
    size_t count;
} heap;

static bool goes_first(candidate a, candidate b)
{
    return a.rule->rank != b.rule->rank ? a.rule->rank < b.rule->rank : a.at < b.at;
}

static void offer_pair(const tokenizer *t, heap *h, const piece *pieces, int32_t at)
{
    if (at < 0 || pieces[at].after < 0)
        return;
    const merge_rule pair = {.left = pieces[at].id, .right = pieces[pieces[at].after].id};
    const candidate offered = {bsearch(&pair, t->merges, t->n_merges, sizeof pair, compare_merges), at};
    if (!offered.rule)
        return;
    size_t i = h->count++;
    for (; i > 0 && goes_first(offered, h->items[(i - 1) / 2]); i = (i - 1) / 2)
        h->items[i] = h->items[(i - 1) / 2];
    h->items[i] = offered;
}

static candidate take_first(heap *h)
{
    const candidate first = h->items[0], last = h->items[--h->count];
    size_t i = 0;
    for (size_t child = 1; child < h->count; i = child, child = 2 * i + 1) {
        child += child + 1 < h->count && goes_first(h->items[child + 1], h->items[child]);
        if (!goes_first(h->items[child], last))
            break;
        h->items[i] = h->items[child];
    }
    h->items[i] = last;
    return first;
}

static void merge_pieces(const tokenizer *t, heap *h, piece *pieces, int32_t count)
{
    for (int32_t at = 0; at < count; at++)
        offer_pair(t, h, pieces, at);
    while (h->count > 0) {
        const candidate best = take_first(h);
        piece *left = &pieces[best.at];
        if (left->id != best.rule->left || left->after < 0 || pieces[left->after].id != best.rule->right)
            continue; /* an earlier merge took one of the two */
        piece *right = &pieces[left->after];
        left->id = best.rule->joined;
        left->after = right->after;
        right->id = NO_TOKEN;
        if (left->after >= 0)
            pieces[left->after].before = best.at;
        offer_pair(t, h, pieces, left->before);
        offer_pair(t, h, pieces, best.at);
    }
}

static bool encode_word(const encoder *e, size_t start, size_t end)
{
    const tokenizer *t = e->t;
    const spelling word = {e->text + start, (int32_t)(end - start), 0};
    const spelling *whole =
        t->whole_words ? bsearch(&word, t->whole_words, t->n_whole_words, sizeof word, compare_spellings) : NULL;
    if (whole)
        return append_token(e->tokens, whole->id);

    /* Each merge takes one candidate, and adds at most two. */
    piece *pieces = calloc(end - start, sizeof *pieces);
    heap h = {calloc(2 * (end - start), sizeof *h.items), 0};
    bool ok = pieces && h.items;
    int32_t count = 0;
    for (size_t i = start; ok && i < end; i++) {
        pieces[count] = (piece){t->of_byte[(unsigned char)e->text[i]], count - 1, count + 1};
        count += pieces[count].id != NO_TOKEN;
    }
    if (!ok)
        complain("out of memory");
    if (count > 0) {
        pieces[count - 1].after = -1;
        merge_pieces(t, &h, pieces, count);
        for (int32_t at = 0; ok && at >= 0; at = pieces[at].after)
            ok = append_token(e->tokens, pieces[at].id);
    }
    free(pieces);
    free(h.items);
    return ok;
}

/* ---- Cutting ---- */

/* A pattern's matches, and what lies between them, each go on to the next pattern. No match is empty. */
static bool encode_span(const encoder *e, size_t start, size_t end, int pattern) /* NOLINT(misc-no-recursion) */
{
    if (pattern == e->t->n_patterns)
        return start == end || encode_word(e, start, end);
    for (size_t at = start; at < end;) {
        const int found = pcre2_match(e->t->patterns[pattern], (PCRE2_SPTR)e->subject + start, end - start, at - start,
                                      PCRE2_NO_UTF_CHECK, e->match, NULL);
        if (found == PCRE2_ERROR_NOMATCH)
            return encode_span(e, at, end, pattern + 1);
        if (found < 0)
            return complain("cannot cut the text into words: PCRE2 error %d", found);
        const PCRE2_SIZE *bounds = pcre2_get_ovector_pointer(e->match);
        const size_t from = start + bounds[0], to = start + bounds[1];
        if (!encode_span(e, at, from, pattern + 1) || !encode_span(e, from, to, pattern + 1))
            return false;
        at = to;
    }
    return true;
}

static const added_token *longest_added_at(const tokenizer *t, const char *text, size_t length)
{
    const added_token *longest = NULL;
    for (const added_token *a = t->added; a < t->added + t->n_added; a++)
        if (*text == *a->text.bytes && (size_t)a->text.length <= length &&
            memcmp(text, a->text.bytes, (size_t)a->text.length) == 0 &&
            (!longest || a->text.length > longest->text.length))
            longest = a;
    return longest;
}

static bool encode_text(const encoder *e, size_t length)
{
    size_t start = 0;
    for (size_t at = 0; at < length;) {
        const added_token *added = longest_added_at(e->t, e->text + at, length - at);
        if (added && !added->is_special) {
            if (!encode_span(e, start, at, 0) || !append_token(e->tokens, added->text.id))
                return false;
            start = at + (size_t)added->text.length;
        }
        at += added ? (size_t)added->text.length : 1;
    }
    return encode_span(e, start, length, 0);
}

/* PCRE2 still takes U+180E for a space, and Unicode does not. U+200B has the same category and length. */
static char *subject_for(const char *text, size_t length)
{
    static const char separator[3] = {'\xe1', '\xa0', '\x8e'}, stand_in[3] = {'\xe2', '\x80', '\x8b'};
    char *subject = malloc(length + 1);
    if (!subject)
        return NULL;
    memcpy(subject, text, length);
    for (char *at = subject; (at = memmem(at, length - (size_t)(at - subject), separator, sizeof separator));)
        memcpy(at, stand_in, sizeof stand_in);
    return subject;
}

bool tokenize(const tokenizer *t, const char *text, size_t length, token_list *tokens)
{
    if (u8_check((const uint8_t *)text, length))
        return complain("the text is not UTF-8");
    char *subject = subject_for(text, length);
    const encoder e = {t, text, subject, pcre2_match_data_create(1, NULL), tokens};
    const bool ok = subject && e.match ? encode_text(&e, length) : complain("out of memory");
    pcre2_match_data_free(e.match);
    free(subject);
    return ok;
}
