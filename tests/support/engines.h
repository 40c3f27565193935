/* Engines for tests that depend on their settings. */
#ifndef TESTS_ENGINES_H
#define TESTS_ENGINES_H

#include <ndengine/ndengine.h>

/* Long loops run fewer rounds under a sanitizer, and under an emulator or coverage, which are as slow. */
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__) || defined(SLOW_BUILD)
enum { SANITIZED = true };
#else
enum { SANITIZED = false };
#endif

/* Races depend on how work is split, and not on every mix of shape, layout and dtype. So ThreadSanitizer, which is
 * the slowest by far, runs one in five turns of such a cross. So does any build with NDE_TEST_THINNED set, which is
 * for the stand-in GPU, where each turn is a compile. The others run them all. */
#ifdef __SANITIZE_THREAD__
enum { THREAD_SANITIZED = true };
#else
enum { THREAD_SANITIZED = false };
#endif
bool skips_turn(int64_t turn);

/* Element counts on either side of the default grain. */
enum { DEFAULT_GRAIN = 8192, SMALL = 6, LARGE = 3 * DEFAULT_GRAIN + 6 };

/* The paths that a call can take, each with an even element count that takes it. */
typedef struct engine_mode {
    bool synchronous;
    int64_t grain, count;
} engine_mode;

enum { N_MODES = 5, FIRST_ASYNCHRONOUS_MODE = 2 };
extern const engine_mode engine_modes[N_MODES];

nde_engine_config config_of_mode(int mode);
nde_engine_config config_with_threads(int32_t threads);

nde_engine *create_engine(const nde_engine_config *config);
nde_scope *open_scope_in_mode(int mode);
nde_scope *open_scope_with_threads(int32_t threads);

bool processor_has_avx2(void);

/* Call from add_tests: NDE_THREADS=1 or NDE_ENGINE=sync would leave a gate closed for ever. */
void ignore_scheduling_variables(void);

/* Starts measuring the peak, once all work has ended, and gives the bytes that are live then. */
int64_t start_measuring_memory(nde_scope *s);
int64_t peak_bytes_above(nde_scope *s, int64_t baseline);

#endif
