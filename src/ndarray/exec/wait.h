/* Waits that may be given up. They need no lock. */
#ifndef NDE_NDARRAY_EXEC_WAIT_H
#define NDE_NDARRAY_EXEC_WAIT_H

#include "ndarray/exec/array.h"

/* As nde_wait and nde_wait_all, under another name. True if the work has ended, even in a failure. */
bool nde_wait_for_array(nde_scope *s, const char *call, nde_array *a, nde_patience *patience, bool reports);
bool nde_wait_for_engine(nde_scope *s, const char *call, nde_patience *patience);

/* Work that a caller runs itself cannot be left once it is queued. So in a scope whose waits can be interrupted, the
 * caller first waits here for what it will read. With `stores_long`, a long fusion is launched and waited for too. */
void nde_await_contents(nde_scope *s, const char *call, nde_storage *storage, bool stores_long);

#endif
