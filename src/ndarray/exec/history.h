/* What arrays carry for autograd/tape/, which alone looks inside a node. */
#ifndef NDE_NDARRAY_EXEC_HISTORY_H
#define NDE_NDARRAY_EXEC_HISTORY_H

#include "ndarray/exec/array.h"

typedef struct nde_tape_node nde_tape_node;

/* Where some elements, called the base, came from. A view shares the history of the handle that it was made from, and a
 * handle without one has its storage's, if any. So a write through one view is seen through all the others. */
struct nde_history {
    nde_refcount references;
    void (*let_go)(nde_history *history); /* of the nodes; NULL until there is one */
    nde_history *next_orphan;

    /* Changed under the scheduler's lock. */
    nde_tape_node *_Atomic leaf; /* if a gradient is attached */
    nde_tape_node *_Atomic node; /* what computed or last wrote the base, or NULL */
    int32_t result;              /* which of its results that is */
    uint64_t recording_number;   /* when */

    /* The base. */
    nde_dtype dtype;
    int32_t ndim;
    int64_t offset;
    int64_t shape[]; /* and then the strides */
};

/* A history without nodes, whose base is `a`. NULL if memory has run out. */
nde_history *nde_history_new(const nde_array *a);

/* Replaces the history of a handle that no other thread has with a new one. Passes NULL on. */
nde_array *nde_begin_history(nde_scope *s, const char *call, nde_array *a);

/* A tape cannot be freed under the scheduler's lock, so there it becomes an orphan, which a later call frees. */
void nde_history_release(nde_history *history);
void nde_history_release_locked(nde_history *history);
void nde_free_orphans(void);

/* Before a reference to a storage with a history is dropped. The last handle takes the history with it. */
void nde_history_note_release(nde_storage *storage);

static inline nde_history *nde_history_of(const nde_array *a)
{
    return a->history || !a->storage ? a->history : atomic_load_explicit(&a->storage->history, memory_order_acquire);
}

static inline bool nde_has_tape(const nde_array *a)
{
    const nde_history *history = nde_history_of(a);
    return history && (atomic_load_explicit(&history->node, memory_order_relaxed) ||
                       atomic_load_explicit(&history->leaf, memory_order_relaxed));
}

/* For a call that cannot be recorded: refuses a tracked array while the scope is recording. */
bool nde_check_untracked(nde_scope *s, const char *call, const nde_array *a);

/* A storage's contents as of some moment. They stay where they are until that is written, and then move to a snapshot,
 * so a parameter that is updated after its tape has gone is never copied. */
struct nde_saved {
    nde_refcount references;
    nde_engine *engine;
    nde_storage *storage; /* under the scheduler's lock, until they have moved; NULL if memory ran out then */
    atomic_bool has_moved;
};

/* With the lock, before a write to a storage that has saved contents. */
void nde_saved_move(nde_storage *storage);

/* What a scope that is recording or paused does instead. */
struct nde_application;
typedef struct nde_recorder {
    /* With a call that has been checked. */
    void (*run)(struct nde_application *call, nde_array **results);
    /* Before `a` is overwritten with constants, other than by an operator. */
    void (*note_overwrite)(nde_scope *s, nde_array *a);
} nde_recorder;

#endif
