#ifndef NDE_IO_FILE_H
#define NDE_IO_FILE_H

#include "io/stream/fault.h"

#include <ndengine/files.h>

/* NULL for a file in memory. */
const char *nde_file_path(const nde_file *file);

/* nde_file_load_at for an index in range, with a fault in place of the scope's error. */
nde_array *nde_file_try_load(nde_scope *s, nde_file *file, int64_t index, nde_file_fault *fault);

#endif
