/* A placeholder, so that the library links: the importer replaces this whole file. */
#include "model/import.h"

nde_model *nde_model_from_graph(nde_scope *s, nde_graph *graph, const nde_model_options *options)
{
    (void)graph, (void)options;
    return nde_scope_fail(s, NDE_ERROR_UNSUPPORTED, "not supported: models from graphs");
}
