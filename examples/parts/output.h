#ifndef EXAMPLES_OUTPUT_H
#define EXAMPLES_OUTPUT_H

#include <ndengine/ndengine.h>

/* Whether a file of that format could be saved there, which is worth knowing before long work. Complains if not. */
bool can_save(const char *path, nde_file_format format);

/* The same for a file of any name. */
bool can_write(const char *path);

#endif
