/* .safetensors: the header's size in 8 bytes, a JSON object that says where each array lies, and the elements. */
#ifndef NDE_IO_SAFETENSORS_H
#define NDE_IO_SAFETENSORS_H

#include "io/catalog.h"
#include "io/input_file.h"
#include "io/saving.h"
#include "kernel/dtype.h"

#define NDE_SAFETENSORS_METADATA "__metadata__"

extern const char *const nde_safetensors_dtypes[NDE_N_DTYPES];

bool nde_safetensors_list(const nde_input_file *file, nde_catalog *catalog, nde_file_fault *fault);

bool nde_safetensors_write(nde_saving *saving);

#endif
