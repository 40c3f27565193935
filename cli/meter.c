#include "cli.h"

#include <unistd.h>

/* Less than this is over before anyone could read a line. */
enum { LEAST_METERED_BYTES = 32 << 20 };

meter start_meter(const char *verb, int64_t total_bytes, bool quiet)
{
    return (meter){.verb = verb, .total_bytes = total_bytes, .is_silent = quiet || total_bytes < LEAST_METERED_BYTES};
}

nde_status advance_meter(void *context, int64_t done_bytes, int64_t total_bytes)
{
    (void)total_bytes;
    meter *m = context;
    if (m->is_silent)
        return NDE_OK;
    int percent = (int)(100 * (double)(m->earlier_bytes + done_bytes) / (double)m->total_bytes);
    bool on_terminal = isatty(STDERR_FILENO);
    int step = on_terminal ? 1 : 10;
    if (percent / step > m->shown_percent / step) {
        fprintf(stderr, "%s %s: %d%%%c", m->verb, spell_bytes(m->total_bytes).text, percent, on_terminal ? '\r' : '\n');
        m->shown_percent = percent;
    }
    return NDE_OK;
}

void end_meter(meter *m)
{
    if (m->shown_percent > 0 && isatty(STDERR_FILENO))
        fputc('\n', stderr);
}
