/* The .params that goes with a symbol. */
#ifndef NDE_IO_MXNET_WEIGHTS_H
#define NDE_IO_MXNET_WEIGHTS_H

#include "model/import.h"

#include <ndengine/files.h>

typedef struct nde_mxnet_weights {
    nde_file *file;   /* for nde_file_close; NULL if none is given or found, which a symbol without weights can bear */
    const char *stem; /* the symbol's path without "-symbol.json"; NULL for one in memory */
    nde_form *memory;
} nde_mxnet_weights;

bool nde_open_mxnet_weights(nde_scope *s, nde_form *memory, const char *symbol_path, const nde_model_options *options,
                            nde_mxnet_weights *weights);

/* A dense array; or NULL, which is no error if the file lacks it. */
nde_array *nde_load_mxnet_weight(nde_scope *s, const nde_mxnet_weights *weights, const char *name);

/* Says where the weight was looked for. */
void nde_fail_missing_mxnet_weight(nde_scope *s, const nde_mxnet_weights *weights, const char *name);

#endif
