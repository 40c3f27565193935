/* A whole file mapped once, and kept by every array that lies in it: a process may have only 65,000 mappings. */
#ifndef NDE_IO_ARRAYS_MAPPING_H
#define NDE_IO_ARRAYS_MAPPING_H

#include "io/arrays/stored_array.h"
#include "io/stream/input_file.h"

typedef struct nde_mapping nde_mapping;

/* NULL with a fault. */
nde_mapping *nde_mapping_create(const nde_input_file *file, nde_file_fault *fault);

/* Accepts NULL. */
void nde_mapping_release(nde_mapping *mapping);

/* Whether the engine can use the elements as they lie. */
bool nde_can_map(const nde_scope *s, const nde_stored_array *stored);

/* As nde_read_elements, but read-only and without reading. */
nde_array *nde_map_elements(nde_scope *s, nde_mapping *mapping, const nde_stored_array *stored, nde_file_fault *fault);

#endif
