/* Which format a file is in. */
#ifndef NDE_IO_DETECT_FORMAT_H
#define NDE_IO_DETECT_FORMAT_H

#include "io/stream/input_file.h"

#include <ndengine/files.h>

/* Not a public format. It may be an index of .safetensors shards. */
enum { NDE_FILE_JSON = -2 };

/* By its first bytes; 0 with a fault. */
nde_file_format nde_recognise(const nde_input_file *file, nde_file_fault *fault);

#endif
