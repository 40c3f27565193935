/* Zip archives put together byte by byte. */
#ifndef TESTS_ARCHIVE_BYTES_H
#define TESTS_ARCHIVE_BYTES_H

#include "io/file_bytes.h"

enum { STORED = 0, DEFLATED = 8 };

typedef struct member {
    const char *name, *content;
    size_t size;
    int method, flags;
    bool is_zip64;
    /* Added to the truth. */
    int64_t size_error, packed_size_error, checksum_error;
} member;

static inline int64_t checksum_of(const member *m)
{
    uint32_t crc = UINT32_MAX;
    for (size_t i = 0; i < m->size; i++) {
        crc ^= (unsigned char)m->content[i];
        for (int bit = 0; bit < 8; bit++)
            crc = crc >> 1 ^ (crc & 1 ? 0xedb88320 : 0);
    }
    return ~crc;
}

/* What a member's own header and the directory have in common, around the directory's further fields. */
static inline void put_description(bytes *b, const member *m, int64_t offset)
{
    int64_t size = (int64_t)m->size + m->size_error;
    int64_t packed_size = (int64_t)m->size + (m->method == DEFLATED ? 5 : 0) + m->packed_size_error;
    PUT16(b, 45, m->flags, m->method, 0, 33);
    PUT32(b, checksum_of(m) + m->checksum_error, m->is_zip64 ? -1 : packed_size, m->is_zip64 ? -1 : size);
    PUT16(b, (int64_t)strlen(m->name), m->is_zip64 ? 20 : 0);
    if (offset >= 0)
        PUT16(b, 0, 0, 0), PUT32(b, 0, offset);
    put(b, m->name, strlen(m->name));
    if (m->is_zip64)
        PUT16(b, 1, 16), PUT64(b, size, packed_size);
}

static inline bytes archive_of(const member *members, int count)
{
    bytes b = {0}, directory = {0};
    for (const member *m = members; m < members + count; m++) {
        put(&directory, BYTES("PK\x01\x02\x2d\x03")), put_description(&directory, m, (int64_t)b.size);
        put(&b, BYTES("PK\x03\x04")), put_description(&b, m, -1);
        if (m->method == DEFLATED) /* one final block, uncoded */
            put(&b, "\x01", 1), PUT16(&b, (int64_t)m->size, ~(int64_t)m->size);
        put(&b, m->content, m->size);
    }
    int64_t start = (int64_t)b.size, size = (int64_t)directory.size;
    put(&b, directory.at, directory.size);
    if (members[0].is_zip64) {
        put(&b, BYTES("PK\x06\x06")), PUT64(&b, 44), PUT16(&b, 45, 45), PUT64(&b, 0, count, count, size, start);
        put(&b, BYTES("PK\x06\x07")), PUT32(&b, 0), PUT64(&b, start + size), PUT32(&b, 1);
        count = -1, start = size = -1;
    }
    put(&b, BYTES("PK\x05\x06")), PUT16(&b, 0, 0, count, count), PUT32(&b, size, start), PUT16(&b, 0);
    return b;
}

#endif
