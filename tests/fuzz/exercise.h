/* What every fuzz target does with a file. */
#ifndef TESTS_FUZZ_EXERCISE_H
#define TESTS_FUZZ_EXERCISE_H

#include <ndengine/ndengine.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Aborts unless the file is refused with a printable message, or else loads as it lists and survives a round trip. */
void exercise(const void *data, size_t size);

/* The same with `magic` over its start, so that a target keeps to its own parser. */
void exercise_as(const char *magic, size_t magic_size, const void *data, size_t size);

#endif
