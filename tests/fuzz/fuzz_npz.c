#include "exercise.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    exercise_as("PK", 2, data, size);
    return 0;
}
