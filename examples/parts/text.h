#ifndef EXAMPLES_TEXT_H
#define EXAMPLES_TEXT_H

#include <stdbool.h>

/* Reads a whole UTF-8 file into *text, which starts as NULL and is for the caller to free. Complains, and returns
 * false, for one that is empty or not such text. */
bool read_text(const char *path, char **text);

#endif
