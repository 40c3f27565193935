/* ndengine: typed arrays on an asynchronous engine.
 *
 *     nde_scope *s = nde_scope_open(NULL);
 *     int32_t counts[] = {1, 2, 3, 4, 5, 6};
 *     nde_array *x = NDE_FROM_HOST(s, counts, 6, NDE_SHAPE(2, 3));
 *     nde_array *y = nde_sum(s, nde_multiply(s, x, x), NDE_AXES(0), false);
 *     int64_t sums[3];
 *     if (NDE_READ(s, y, sums, 3) != NDE_OK)
 *         fprintf(stderr, "%s\n", nde_scope_message(s));
 *     nde_scope_close(s);
 *
 * These rules hold for every call:
 *
 * - Arguments are borrowed. A returned handle belongs to the scope.
 * - A scope keeps its first error. Until that is cleared its calls do nothing
 *   and return NULL, -1 or that status, so one check at the end covers them all.
 *   A NULL scope counts as NDE_ERROR_MEMORY, a NULL array as NDE_ERROR_ARGUMENT.
 * - Errors of shape, dtype, axis and device come at the call. Errors in the data
 *   mark the result and everything computed from it, and come when one of those
 *   is read or waited for. Running out of memory may come either way.
 * - Operators may return before their work is done. Results are those of running
 *   each thread's calls one by one.
 * - Any thread may use any array. One thread at a time uses a scope.
 */
#ifndef NDENGINE_H
#define NDENGINE_H

#include <ndengine/array.h>
#include <ndengine/autograd.h>
#include <ndengine/complex.h>
#include <ndengine/convolution.h>
#include <ndengine/creation.h>
#include <ndengine/device.h>
#include <ndengine/distributed.h>
#include <ndengine/elementwise.h>
#include <ndengine/engine.h>
#include <ndengine/fft.h>
#include <ndengine/files.h>
#include <ndengine/graph.h>
#include <ndengine/graph_files.h>
#include <ndengine/images.h>
#include <ndengine/indexing.h>
#include <ndengine/inference.h>
#include <ndengine/invoke.h>
#include <ndengine/io.h>
#include <ndengine/joining.h>
#include <ndengine/layers.h>
#include <ndengine/linalg.h>
#include <ndengine/math.h>
#include <ndengine/matmul.h>
#include <ndengine/memory.h>
#include <ndengine/model.h>
#include <ndengine/neural.h>
#include <ndengine/optim.h>
#include <ndengine/random.h>
#include <ndengine/recurrent.h>
#include <ndengine/reductions.h>
#include <ndengine/scope.h>
#include <ndengine/sequences.h>
#include <ndengine/sharing.h>
#include <ndengine/sorting.h>
#include <ndengine/sparse.h>
#include <ndengine/task.h>
#include <ndengine/trace.h>
#include <ndengine/training.h>
#include <ndengine/typed.h>
#include <ndengine/types.h>
#include <ndengine/values.h>
#include <ndengine/version.h>
#include <ndengine/views.h>

#endif
