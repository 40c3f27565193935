#include "exercise.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    exercise_as("\x12\x01\0\0\0\0\0\0", 8, data, size);
    return 0;
}
