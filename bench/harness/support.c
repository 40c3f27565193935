#include "support.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

enum { HUGE_PAGE = 2 << 20 };

void fail(const char *format, ...)
{
    fflush(stdout);
    fputs("bench: ", stderr);
    va_list arguments;
    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    fputc('\n', stderr);
    exit(EXIT_FAILURE);
}

void require_ok(const nde_scope *s, const char *doing)
{
    if (nde_scope_status(s) != NDE_OK)
        fail("%s: %s", doing, nde_scope_message(s));
}

void *allocate(size_t bytes)
{
    size_t rounded = (bytes / HUGE_PAGE + 1) * HUGE_PAGE;
    void *memory = aligned_alloc(HUGE_PAGE, rounded);
    if (!memory)
        fail("no memory for %zu bytes", bytes);
    madvise(memory, rounded, MADV_HUGEPAGE);
    return memory;
}
