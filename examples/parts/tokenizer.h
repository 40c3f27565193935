/* Byte-level byte-pair encoding (BPE), as tokenizer.json describes it. Whatever fails here has complained.
 *
 * Patterns cut the text into words. A word starts as one token for each byte, and neighbours are then joined by a
 * ranked list of merges, the lowest rank first. */
#ifndef EXAMPLES_TOKENIZER_H
#define EXAMPLES_TOKENIZER_H

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>
#include <stdbool.h>
#include <stdint.h>

enum { NO_TOKEN = -1, MOST_PATTERNS = 4 };

typedef struct token_list {
    int32_t *ids; /* for the caller to free */
    int64_t count, capacity;
} token_list;

typedef struct spelling {
    const char *bytes;
    int32_t length, id;
} spelling;

typedef struct merge_rule {
    int32_t left, right, rank, joined;
} merge_rule;

/* A token that is matched in the text before any pattern. A special one is never matched, nor printed. */
typedef struct added_token {
    spelling text;
    bool is_special;
} added_token;

typedef struct tokenizer {
    int64_t n_ids;
    char *bytes;           /* of all the spellings */
    spelling *spellings;   /* by id; empty for one that prints nothing */
    spelling *whole_words; /* sorted; the vocabulary, if a word that is in it skips the merges */
    merge_rule *merges;    /* sorted by pair */
    added_token *added;
    size_t n_whole_words, n_merges, n_added;
    int32_t of_byte[256]; /* a byte with NO_TOKEN is left out */
    int32_t first_token;  /* of every plain text; or NO_TOKEN */
    pcre2_code *patterns[MOST_PATTERNS];
    int n_patterns;
} tokenizer;

/* Refuses an id of `n_ids` or more. Free the tokenizer even after a failure. */
bool tokenizer_load(tokenizer *t, const char *folder, int64_t n_ids);
void tokenizer_free(tokenizer *t);

/* Appends the tokens of a text, which must be UTF-8. */
bool tokenize(const tokenizer *t, const char *text, size_t length, token_list *tokens);
bool append_token(token_list *tokens, int32_t id);

/* The added token with that text, or NO_TOKEN. */
int32_t find_added_token(const tokenizer *t, const char *text);

/* For qsort and bsearch. */
int compare_merges(const void *a, const void *b);
int compare_spellings(const void *a, const void *b);

#endif
