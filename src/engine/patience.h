/* When a wait is given up: at a deadline, or when the caller's function says so. The work goes on regardless. */
#ifndef NDE_ENGINE_PATIENCE_H
#define NDE_ENGINE_PATIENCE_H

#include "base/error.h"
#include "base/integers.h"

/* Times are those of nde_nanoseconds, and INT64_MAX is never. */
typedef struct nde_patience {
    int64_t deadline, asks_at;
    bool (*interrupts)(void *context);
    void *context;
    nde_error *error; /* an interruption goes here, and any error here ends the wait */
} nde_patience;

static inline int64_t nde_patience_next_look(const nde_patience *patience)
{
    return patience->error->status == NDE_OK ? nde_lesser(patience->deadline, patience->asks_at) : 0;
}

/* Without any lock, since it may call the caller's function. */
bool nde_patience_has_run_out(nde_patience *patience);

#endif
