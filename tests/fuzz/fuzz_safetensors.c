#include "exercise.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    exercise(data, size);

    /* Again with the header's size put right, or every change to its length would fail early. */
    const uint8_t *last_brace = memrchr(data, '}', size);
    if (last_brace && last_brace >= data + sizeof(uint64_t)) {
        const uint8_t *end = last_brace + 1;
        while (end < data + size && *end == ' ')
            end++;
        uint64_t header_size = (uint64_t)(end - data) - sizeof header_size;
        exercise_as((const char *)&header_size, sizeof header_size, data, size);
    }
    return 0;
}
