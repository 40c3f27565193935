/* Several processes, on one machine or many: MPI carries host arrays, and NCCL those on GPUs.
 *
 *     nde_group *group = nde_distributed_init(s);                   (under `mpirun -n 4 ./program`)
 *     nde_array *total = nde_all_reduce(s, group, x, NDE_REDUCE_SUM);
 *
 * Both libraries are loaded when they are first needed, so a program links neither. These rules hold for each
 * collective:
 *
 * - Every rank makes the same calls in the same order, with arrays of one shape, dtype and kind of device. Ranks that
 *   differ get an error on all of them, as a failure of the result.
 * - It returns at once, like an operator. The result is a new array, on the device of x. No gradient passes through it.
 * - A rank whose x has failed or is refused, or whose scope holds an error, still takes part. The others' results then
 *   fail with its status and message, and the group goes on working. So do not skip a collective after an error.
 * - Once a rank has exited, or has kept the others waiting for NDE_DISTRIBUTED_TIMEOUT seconds (by default 1800), every
 *   collective fails with NDE_ERROR_IO.
 */
#ifndef NDENGINE_DISTRIBUTED_H
#define NDENGINE_DISTRIBUTED_H

#include <ndengine/types.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct nde_group nde_group;

/* The group of all the processes that the launcher started, or without one a group of this process alone. Every call
 * gives the same group, which serves any engine and lasts as long as the process.
 *
 * A launched process that cannot load MPI, or finds fewer ranks than were launched, is NDE_ERROR_UNSUPPORTED. So is a
 * rank's forked child. If the program has initialised MPI, that is used, and the program finalises it.
 *
 * An exit with status 0 waits for the other ranks. Any other waits for none, and the launcher ends the job. */
nde_group *nde_distributed_init(nde_scope *s);

/* For NULL these give -1. The local rank counts the ranks on this machine, and so can choose a GPU. */
int32_t nde_group_rank(const nde_group *group);
int32_t nde_group_size(const nde_group *group);
int32_t nde_group_local_rank(const nde_group *group);

typedef int32_t nde_reduce_op;
enum { NDE_REDUCE_SUM = 0, NDE_REDUCE_PROD = 1, NDE_REDUCE_MIN = 2, NDE_REDUCE_MAX = 3, NDE_REDUCE_MEAN = 4 };

/* Combines the ranks' arrays element by element, as nde_add, nde_multiply, nde_minimum and nde_maximum would, and keeps
 * the dtype. 16-bit floats are combined in float32. The mean of integers or bools is NDE_ERROR_DTYPE, as is the least
 * or greatest of complex numbers. */
nde_array *nde_all_reduce(nde_scope *s, nde_group *group, nde_array *x, nde_reduce_op op);

/* The x of rank `root`. The others' give only their shape and dtype. */
nde_array *nde_broadcast(nde_scope *s, nde_group *group, nde_array *x, int32_t root);

/* The ranks' arrays in order, joined on axis 0. An array with no axes counts as one element. */
nde_array *nde_all_gather(nde_scope *s, nde_group *group, nde_array *x);

/* Waits until every rank has called it, and so for the collectives before it. */
nde_status nde_barrier(nde_scope *s, nde_group *group);

#ifdef __cplusplus
}
#endif

#endif
