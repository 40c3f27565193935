/* Models in ONNX's format. */
#ifndef NDE_IO_ONNX_ONNX_H
#define NDE_IO_ONNX_ONNX_H

#include "io/stream/input_file.h"
#include "model/import.h"

/* `path` is NULL for a file in memory, and `options` is never NULL. */
nde_model *nde_import_onnx(nde_scope *s, nde_input_file *file, const char *path, const nde_model_options *options);

#endif
