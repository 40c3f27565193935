/* A placeholder, so that the library links: the importer replaces this whole file. */
#include "io/mxnet/mxnet.h"

nde_model *nde_import_mxnet(nde_scope *s, const char *path, const char *text, size_t size,
                            const nde_model_options *options)
{
    (void)path, (void)text, (void)size, (void)options;
    return nde_scope_fail(s, NDE_ERROR_UNSUPPORTED, "not supported: MXNet models");
}
