/* Models in JSON. */
#ifndef NDE_IO_MXNET_MXNET_H
#define NDE_IO_MXNET_MXNET_H

#include "model/import.h"

/* `text` is the whole file, without a terminator. `path` is NULL for one in memory, and `options` is never NULL. The
 * caller puts the call's name and the path before any error. */
nde_model *nde_import_mxnet(nde_scope *s, const char *path, const char *text, size_t size,
                            const nde_model_options *options);

#endif
