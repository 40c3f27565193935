#include "exercise.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    exercise_as("\x93NUMPY", 6, data, size);
    return 0;
}
