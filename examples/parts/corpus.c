#include "corpus.h"

#include "command.h"
#include "text.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unicase.h>
#include <unictype.h>
#include <unistr.h>
#include <uniwbrk.h>

typedef struct occurrence {
    const char *word;
    int64_t position;
} occurrence;

/* Neighbours among the sorted occurrences. */
typedef struct entry {
    const occurrence *first;
    int64_t count;
} entry;

/* A new string, or NULL. */
static char *folded(const char *text)
{
    size_t size = 0;
    return (char *)u8_casefold((const uint8_t *)text, strlen(text) + 1, NULL, UNINORM_NFKC, NULL, &size);
}

/* The pieces that begin with a letter or digit, each with its own terminator, in a new buffer. */
static char *split_words(const char *text, int64_t *count)
{
    const size_t size = strlen(text);
    char *is_break = malloc(size + 1), *words = is_break ? malloc(2 * size + 1) : NULL, *end = words;
    if (words)
        u8_wordbreaks((const uint8_t *)text, size, is_break);
    for (size_t start = 0, next = 1; words && start < size; start = next++) {
        while (next < size && !is_break[next])
            next++;
        ucs4_t first = 0;
        u8_mbtouc(&first, (const uint8_t *)text + start, next - start);
        if (uc_is_alnum(first)) {
            end = mempcpy(end, text + start, next - start);
            *end++ = '\0';
            ++*count;
        }
    }
    free(is_break);
    return words;
}

static int alphabetically(const void *a, const void *b)
{
    return strcmp(((const occurrence *)a)->word, ((const occurrence *)b)->word);
}

static int commonest_first(const void *left, const void *right)
{
    const entry *a = left, *b = right;
    return a->count != b->count ? (a->count < b->count) - (a->count > b->count) : alphabetically(a->first, b->first);
}

/* Each array has room for `count` items. */
static void number_words(corpus *c, occurrence *all, entry *entries, int64_t count, int64_t least_count)
{
    const char *word = c->text;
    for (int64_t i = 0; i < count; i++, word += strlen(word) + 1) {
        all[i] = (occurrence){word, i};
        c->tokens[i] = -1;
    }
    qsort(all, (size_t)count, sizeof *all, alphabetically);
    for (int64_t start = 0, next = 1; start < count; start = next++) {
        while (next < count && alphabetically(&all[start], &all[next]) == 0)
            next++;
        if (next - start >= least_count)
            entries[c->n_words++] = (entry){&all[start], next - start};
    }
    qsort(entries, (size_t)c->n_words, sizeof *entries, commonest_first);
    for (int64_t number = 0; number < c->n_words; number++) {
        c->words[number] = entries[number].first->word;
        c->counts[number] = entries[number].count;
        for (int64_t i = 0; i < entries[number].count; i++)
            c->tokens[entries[number].first[i].position] = number;
    }
    for (int64_t i = 0; i < count; i++)
        if (c->tokens[i] >= 0)
            c->tokens[c->n_tokens++] = c->tokens[i];
}

bool corpus_read(corpus *c, const char *path, int64_t least_count)
{
    *c = (corpus){0};
    char *given = NULL;
    const bool is_text = read_text(path, &given);
    char *text = is_text && given ? folded(given) : NULL;
    free(given);
    int64_t count = 0;
    c->text = text ? split_words(text, &count) : NULL;
    free(text);
    if (!is_text)
        return false;

    const size_t room = (size_t)count + 1;
    occurrence *all = calloc(room, sizeof *all);
    entry *entries = calloc(room, sizeof *entries);
    c->words = calloc(room, sizeof *c->words);
    c->counts = calloc(room, sizeof *c->counts);
    c->tokens = calloc(room, sizeof *c->tokens);
    const bool has_room = c->text && all && entries && c->words && c->counts && c->tokens;
    if (has_room)
        number_words(c, all, entries, count, least_count);
    free(entries);
    free(all);
    return has_room || complain("out of memory");
}

void corpus_free(corpus *c)
{
    free(c->text);
    free((void *)c->words);
    free(c->counts);
    free(c->tokens);
}

int64_t corpus_find(const corpus *c, const char *word)
{
    char *wanted = folded(word);
    int64_t number = wanted ? c->n_words - 1 : -1;
    while (number >= 0 && strcmp(c->words[number], wanted) != 0)
        number--;
    free(wanted);
    return number;
}
