/* A job is a call of a primitive, tied to the storages that it reads and writes.
 *
 * It is built on the stack, between nde_job_begin and one of the functions that end it. The scheduler's
 * lock is held in between, so that it sees all its operands as of one moment. Nothing in between can fail. */
#ifndef NDE_NDARRAY_EXEC_JOB_H
#define NDE_NDARRAY_EXEC_JOB_H

#include "backend/primitives/map.h"
#include "ndarray/exec/array.h"

typedef struct nde_dependent {
    nde_link link;
    nde_job *fusion;
} nde_dependent;

typedef struct nde_verdict nde_verdict;

enum { NDE_MOST_ABSORBED_NAMES = 12 };

struct nde_job {
    nde_work work;
    nde_engine *engine;
    nde_scope *scope; /* only while the job is on the stack */
    nde_device *device;
    nde_storage *output;                       /* NULL if call.out is the caller's memory */
    nde_storage *further[NDE_MAX_RESULTS - 1]; /* of the call's further results */
    bool is_overdue;                           /* a fusion that was launched for what it pinned */
    bool keeps_contents;                       /* the output's other elements must survive */
    bool has_new_output;                       /* nobody has seen it yet */
    bool clears_mark;
    bool is_fused;
    bool may_be_staged;   /* see staging.h */
    bool is_planned;      /* see speculation.h */
    nde_verdict *verdict; /* on its own indices, or NULL */
    uint32_t handed_over; /* a bit for each input, and then the output, that a GPU shares synchronously */

    /* One for each operand, NULL for a counter or the caller's memory. Then any that it only waits for. */
    int32_t n_inputs;
    nde_storage *inputs[NDE_MAX_OPERANDS];

    /* For a trace: the operators that were fused into it, each once. */
    int32_t n_absorbed;
    const char *absorbed[NDE_MOST_ABSORBED_NAMES];

    /* While it is a fusion. */
    struct {
        nde_link unconsumed, in_pins;
        nde_dependent reads[NDE_MAX_OPERANDS];
        int32_t n_uses, n_reruns;
        uint64_t used_at; /* the engine's n_fused_runs */
        uint64_t made_at; /* its pins.n_calls */
        bool must_be_stored;
    } pending;

    nde_access accesses[NDE_MAX_OPERANDS + NDE_MAX_RESULTS + 4];
    nde_call call;
};

void nde_job_begin(nde_job *job, nde_scope *s, const char *name, nde_device *device, const nde_primitive *primitive,
                   const int64_t *shape, int32_t ndim);

/* ---- Inputs ---- */

/* The value of `a`, broadcast to the job's shape and cast to `dtype`. Absorbs a's fusion where that pays.
 * After three of these there is still room for NDE_STEPS_OF_AN_OPERATOR more steps, unless they are complex. */
nde_value_id nde_job_value(nde_job *job, const nde_array *a, nde_dtype dtype);
enum { NDE_STEPS_OF_AN_OPERATOR = 18 };

/* The load of such an operand, which is added unless the job has it. `storage` may be NULL, for a counter. */
nde_value_id nde_job_load(nde_job *job, nde_storage *storage, nde_dtype dtype, int64_t offset, const int64_t *strides);

/* Adds a stored operand with strides of 0, for the caller to fill in. */
nde_view *nde_job_add_operand(nde_job *job, const nde_array *a);

/* Orders the job after `a`, and passes on its failure, without reading it. Comes after all operands. */
void nde_job_add_dependency(nde_job *job, const nde_array *a);

/* Writes a's strides, lined up with the last of `ndim` axes, and 0 where it broadcasts. */
void nde_broadcast_strides(int64_t *strides, int32_t ndim, const int64_t *shape, const int64_t *own_strides,
                           int32_t own_ndim);

/* ---- The output ---- */

/* A new array from nde_array_new. Its strides are taken as the call's, unless the caller sets others afterwards. */
void nde_job_set_result(nde_job *job, const nde_array *result);

/* One more new array, after the first. */
void nde_job_add_result(nde_job *job, const nde_array *result);

/* An existing array. Comes before the inputs, whose fusions it may change. */
void nde_job_set_target(nde_job *job, const nde_array *target);

/* ---- Ending it ---- */

/* Runs it now if it is small and its turn has come, or else queues it. One that touches synchronously shared
 * memory has finished on return. If it writes that, a failure is the scope's error and leaves no mark. */
void nde_job_submit(nde_job *job);

/* The same for a map with a new result, which if large becomes a fusion instead. */
void nde_job_submit_or_defer(nde_job *job);

/* Waits for its turn and runs it on this thread. With `error`, a failure goes there and not to the ledger. */
nde_status nde_job_run_here(nde_job *job, nde_error *error);

/* ---- For fusions ---- */

/* Whether nothing unfinished stands before it. */
bool nde_job_has_its_turn(const nde_job *job);

/* Whether it may keep a thread for more than some tens of milliseconds. */
bool nde_job_is_long(const nde_job *job);

/* Moves a job to the heap, along with its references; NULL if memory has run out. */
nde_job *nde_job_to_heap(const nde_job *job);

/* Queues a job that is on the heap and holds a use of its output. Keeps the lock. */
void nde_job_push(nde_job *job);

/* Forgets the inputs from `first` on. */
void nde_job_release_inputs(nde_job *job, int32_t first);

#endif
