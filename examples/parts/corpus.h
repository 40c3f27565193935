/* A text as numbered words. Unicode's rules find the words and fold their case, so any script serves. */
#ifndef EXAMPLES_CORPUS_H
#define EXAMPLES_CORPUS_H

#include <stdbool.h>
#include <stdint.h>

typedef struct corpus {
    char *text;
    int64_t n_words, n_tokens;
    const char **words; /* the vocabulary, commonest first */
    int64_t *counts;    /* by word */
    int64_t *tokens;    /* the text, without the words that are too rare */
} corpus;

/* Complains and returns false if it cannot. Free the corpus either way. */
bool corpus_read(corpus *c, const char *path, int64_t least_count);
void corpus_free(corpus *c);

/* The number of a word in any letter case, or -1. */
int64_t corpus_find(const corpus *c, const char *word);

#endif
