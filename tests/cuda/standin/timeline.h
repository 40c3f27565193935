/* Queued work, what orders it, and when it runs.
 *
 * Work is ordered only by its stream, by events, and by what the host had seen complete when it was queued. That is
 * fixed at the call, as a vector clock, so the checks do not depend on the order in which the work happens to run.
 */
#ifndef STANDIN_TIMELINE_H
#define STANDIN_TIMELINE_H

#include "driver.h"

enum { MAX_STREAMS = 256 };

/* For each stream, how many of its operations come before. */
typedef struct {
    uint32_t ticks[MAX_STREAMS];
} vector_clock;

/* Names one operation. Tick 0 comes before everything. */
typedef struct {
    uint32_t stream, tick;
} stamp;

typedef enum { WORK_KERNEL, WORK_PINNED_COPY, WORK_OTHER } work_kind;

typedef struct operation {
    struct operation *next;
    work_kind kind;
    int device;
    stamp stamp;
    vector_clock clock; /* includes itself */
    char name[64];
    void (*run)(const struct operation *self); /* may be NULL */
    _Alignas(16) unsigned char payload[];
} operation;

typedef struct stream stream;

static inline bool comes_before(stamp earlier, const vector_clock *later)
{
    return earlier.tick <= later->ticks[earlier.stream];
}

void merge_clock(vector_clock *into, const vector_clock *from);

/* What the host has seen complete. Its threads count as one, since their own synchronisation cannot be seen. */
extern vector_clock host_clock;
/* What comes before all work that has yet to run, queued or not. */
extern vector_clock settled_clock;

bool host_has_seen(const vector_clock *clock);

/* Whether work before `clock` cannot end yet; see standin_hold. */
bool is_held(const vector_clock *clock);

/* NULL if there are too many. */
stream *open_stream(int device);
/* Its queued work still runs. */
void close_stream(stream *s);
/* What the stream's next operation will come after. Waiting for an event is merging into this. */
vector_clock *stream_clock(stream *s);

/* The caller fills in the payload. The result is valid until the next call of a function below. */
operation *enqueue(stream *s, work_kind kind, const char *name, void (*run)(const operation *), size_t payload_size);
/* Runs the work before `clock`, and lets the host know. Unlocks while the devices are held. */
void synchronise(const vector_clock *clock);
/* Runs all queued work, without ordering anything. */
void run_everything(void);

/* streams.c */

/* The stream behind a handle, default streams included. It must belong to the current context. */
stream *find_current_stream(CUstream handle);

#endif
