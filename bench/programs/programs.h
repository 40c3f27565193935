/* The examples' inner loops, and a few more, as work to time. The in_*.py files have the same in NumPy and PyTorch. */
#ifndef BENCH_PROGRAMS_H
#define BENCH_PROGRAMS_H

#include <ndengine/ndengine.h>

typedef struct program {
    const char *name;
    /* `s` owns the inputs, and all else that lasts. */
    void (*prepare)(nde_scope *s, nde_file *inputs, const char *model_path);
    /* Does the work once. It need not be waited for. */
    nde_array *(*run)(nde_scope *scratch);
    /* For work that trains: what is checked in place of that result. */
    nde_array *(*trained)(nde_scope *scratch);
} program;

/* NULL if there is none of that name. */
const program *find_program(const char *name);

#endif
