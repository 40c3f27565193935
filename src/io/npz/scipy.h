/* The .npz that scipy.sparse.save_npz writes: one sparse array, as members for its format's name, shape and parts. */
#ifndef NDE_IO_NPZ_SCIPY_H
#define NDE_IO_NPZ_SCIPY_H

#include "io/npz/npz.h"

typedef struct nde_scipy_form nde_scipy_form;

/* Sets *form, to NULL for any other archive. One with further members is such, since its sparse array is not all of it.
 */
bool nde_scipy_recognise(nde_archive *archive, const nde_catalog *catalog, const nde_scipy_form **form,
                         nde_file_fault *fault);

/* Sets progress->total. On failure the scope holds no error, but may hold temporaries. */
nde_array *nde_scipy_load(nde_scope *s, nde_archive *archive, const nde_catalog *catalog, const nde_scipy_form *form,
                          nde_progress *progress, nde_file_fault *fault);

#endif
