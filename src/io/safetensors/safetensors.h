/* .safetensors: the header's size in 8 bytes, a JSON object that says where each array lies, and the elements. */
#ifndef NDE_IO_SAFETENSORS_SAFETENSORS_H
#define NDE_IO_SAFETENSORS_SAFETENSORS_H

#include "backend/dtype.h"
#include "io/arrays/catalog.h"
#include "io/arrays/saving.h"
#include "io/stream/input_file.h"

#define NDE_SAFETENSORS_METADATA "__metadata__"

extern const char *const nde_safetensors_dtypes[NDE_N_DTYPES];

bool nde_safetensors_list(const nde_input_file *file, nde_catalog *catalog, nde_file_fault *fault);

bool nde_safetensors_write(nde_saving *saving);

#endif
