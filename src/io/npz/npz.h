/* .npz: a zip archive of .npy files. */
#ifndef NDE_IO_NPZ_NPZ_H
#define NDE_IO_NPZ_NPZ_H

#include "io/arrays/catalog.h"
#include "io/arrays/elements.h"
#include "io/arrays/saving.h"
#include "io/npz/archive.h"

#define NDE_NPZ_MEMBER_SUFFIX ".npy"

/* Before any other thread has the archive. An entry refused for its dtype still says where its elements lie. */
bool nde_npz_list(nde_archive *archive, int64_t max_decompressed_bytes, nde_catalog *catalog, nde_file_fault *fault);

/* As nde_read_elements, and verifies the member's checksum. */
nde_array *nde_npz_load(nde_scope *s, nde_archive *archive, const nde_entry *entry, nde_progress *progress,
                        nde_file_fault *fault);

bool nde_npz_write(nde_saving *saving);

#endif
