/* The caller's progress function, and how far a load or save has come. */
#ifndef NDE_IO_STREAM_PROGRESS_H
#define NDE_IO_STREAM_PROGRESS_H

#include "io/stream/fault.h"

#include <ndengine/files.h>

typedef struct nde_progress {
    nde_progress_fn report; /* may be NULL */
    void *context;
    int64_t total, done, reported;
} nde_progress;

/* False if the caller wants to stop. */
static inline bool nde_progress_advance(nde_progress *progress, int64_t bytes, nde_file_fault *fault)
{
    enum { BYTES_BETWEEN_REPORTS = 4 << 20 };
    progress->done += bytes;
    bool is_due = progress->done == progress->total || progress->done - progress->reported >= BYTES_BETWEEN_REPORTS;
    if (!progress->report || !is_due)
        return true;
    progress->reported = progress->done;
    nde_status status = progress->report(progress->context, progress->done, progress->total);
    return status == NDE_OK ||
           nde_file_fail(fault, status < 0 ? NDE_ERROR_TASK : status, "the progress function stopped it");
}

#endif
