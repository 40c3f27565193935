/* int32 vectors first, first + step, ...: data of any size whose every element is known, and work to do on them. */
#ifndef TESTS_RAMP_H
#define TESTS_RAMP_H

#include <ndengine/ndengine.h>

/* Copied from the host, so never a fusion: on the scope's device, or on the CPU for callers' tasks. */
nde_array *ramp(nde_scope *s, int32_t first, int32_t step, int64_t count);
nde_array *cpu_ramp(nde_scope *s, int32_t first, int32_t step, int64_t count);

nde_status write_ramp(nde_scope *s, nde_array *a, int32_t first, int32_t step);

/* Reads `a`. It asserts nothing, so any thread may call it. */
bool is_ramp(nde_scope *s, nde_array *a, int32_t first, int32_t step);

#define expect_ramp(s, a, first, step) expect_ramp_at(__FILE__, __LINE__, s, a, first, step)
void expect_ramp_at(const char *file, int line, nde_scope *s, nde_array *a, int32_t first, int32_t step);

/* With a weak scalar. */
nde_array *plus(nde_scope *s, nde_array *a, int64_t term);
nde_array *scaled(nde_scope *s, nde_array *a, int64_t factor);

/* a[start:stop] */
nde_array *part(nde_scope *s, nde_array *a, int64_t start, int64_t stop);
nde_array *reversed(nde_scope *s, nde_array *a);

/* Queues a caller's task that adds 1 to each element of the CPU array `a`. */
nde_status push_increment(nde_scope *s, nde_array *a);

/* `count` int32 elements whose take fails on the last index, `bad_index`. */
nde_array *failed_take(nde_scope *s, int64_t count, int32_t bad_index);

#endif
