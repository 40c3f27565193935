/* Failing and allocating. The benchmark stops at its first error. */
#ifndef BENCH_SUPPORT_H
#define BENCH_SUPPORT_H

#include <ndengine/ndengine.h>

__attribute__((format(printf, 1, 2))) _Noreturn void fail(const char *format, ...);

/* Fails with the scope's message, if it has one. */
void require_ok(const nde_scope *s, const char *doing);

/* On huge pages where the system has them. Release with free. */
void *allocate(size_t bytes);

#endif
