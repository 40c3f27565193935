#include "engine/patience.h"

#include "base/machine.h"

enum { NANOSECONDS_BETWEEN_QUESTIONS = 20000000 };

bool nde_patience_has_run_out(nde_patience *patience)
{
    const int64_t now = nde_nanoseconds();
    if (now >= patience->asks_at && patience->error->status == NDE_OK) {
        if (patience->interrupts(patience->context))
            nde_error_set(patience->error, NDE_ERROR_INTERRUPTED, "the wait was interrupted");
        patience->asks_at = nde_nanoseconds() + NANOSECONDS_BETWEEN_QUESTIONS;
    }
    return now >= patience->deadline || patience->error->status != NDE_OK;
}
