#include "exercise.h"

#include <stdlib.h>
#include <string.h>

enum { LOCAL_HEADER_BYTES = 30, DIRECTORY_ENTRY_BYTES = 46 };

static size_t number_at(const uint8_t *at, size_t width)
{
    size_t number = 0;
    memcpy(&number, at, width);
    return number;
}

__attribute__((no_sanitize("coverage"))) static uint32_t checksum_of(const uint8_t *data, size_t size)
{
    uint32_t crc = UINT32_MAX;
    for (size_t i = 0; i < 8 * size; i++) {
        crc ^= i % 8 ? 0 : data[i / 8];
        crc = crc >> 1 ^ (crc & 1 ? 0xedb88320 : 0);
    }
    return ~crc;
}

/* Of the stored members, in the directory. */
static void mend_checksums(uint8_t *data, size_t size)
{
    for (uint8_t *entry = data; (entry = memmem(entry, size - (size_t)(entry - data), "PK\x01\x02", 4)); entry++) {
        if (size - (size_t)(entry - data) < DIRECTORY_ENTRY_BYTES || number_at(entry + 10, 2) != 0)
            continue;
        const size_t header = number_at(entry + 42, 4), length = number_at(entry + 20, 4);
        if (header + LOCAL_HEADER_BYTES > size)
            continue;
        const size_t start =
            header + LOCAL_HEADER_BYTES + number_at(data + header + 26, 2) + number_at(data + header + 28, 2);
        if (start + length <= size)
            memcpy(entry + 16, &(uint32_t){checksum_of(data + start, length)}, sizeof(uint32_t));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    /* Half the time with the checksums put right, or no change to a sparse array's parts would reach their checks. */
    uint8_t *copy = memcpy(malloc(size + 1), data, size);
    if (checksum_of(data, size) % 2)
        mend_checksums(copy, size);
    exercise_as("PK", 2, copy, size);
    free(copy);
    return 0;
}
