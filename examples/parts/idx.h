/* IDX files of bytes, the format of MNIST. */
#ifndef EXAMPLES_IDX_H
#define EXAMPLES_IDX_H

#include <ndengine/ndengine.h>

/* A uint8 array on the scope's device, from a file that may be gzipped. Complains and returns NULL if it cannot. */
nde_array *idx_load(nde_scope *s, const char *path);

#endif
