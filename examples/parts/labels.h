/* The names of a model's classes: a UTF-8 file with one to a line. Blank lines do not count. */
#ifndef EXAMPLES_LABELS_H
#define EXAMPLES_LABELS_H

#include <stdbool.h>
#include <stdint.h>

typedef struct labels {
    char *text;
    const char **lines; /* within the text */
    int64_t count;
} labels;

/* Complains, and returns false, if it cannot. Call free_labels either way. */
bool read_labels(const char *path, labels *out);
void free_labels(labels *l);

#endif
