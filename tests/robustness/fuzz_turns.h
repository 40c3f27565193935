/* A line for each call. Only the one whose turn it is runs, and its result must agree with the scope's status. */
#ifndef TESTS_FUZZ_TURNS_H
#define TESTS_FUZZ_TURNS_H

#include "robustness/fuzz.h"

#define TURN(check, expression)                                                                                        \
    if (f->turn-- == 0) {                                                                                              \
        f->call = #expression;                                                                                         \
        check(f, expression);                                                                                          \
    }

#define ARRAY(call) TURN(check_array, call)
#define BATCH(call) TURN(check_batch, call)
#define GRAPH(call) TURN(check_graph, call)
#define STATUS(call) TURN(check_status, call)
#define NUMBER(call) TURN(check_number, call)
#define ANYTHING(call) TURN(IGNORE, call)
#define IGNORE(f, call) (void)(call)

/* `places` are the call's `count` further results. */
#define GIVING(places, count, line) line if (f->turn == -1) check_places(f, places, count);

void check_array(fuzzer *f, nde_array *a);
void check_batch(fuzzer *f, nde_sequences *batch);
void check_graph(fuzzer *f, nde_graph *graph);
void check_status(fuzzer *f, nde_status status);
void check_number(fuzzer *f, int64_t number);
void check_places(fuzzer *f, nde_array **places, int64_t count);

/* Room for results, filled with an address that no call may use or leave. */
nde_array **any_places(fuzzer *f, int64_t count);

#endif
