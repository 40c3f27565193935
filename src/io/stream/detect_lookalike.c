#include "io/stream/detect_lookalike.h"

#include <string.h>

#define WEB_PAGE "an HTML page (did a download fail?)"
#define ZIP "a zip archive (perhaps an .npz)"
#define UTF16 "UTF-16 text (an index of shards must be saved as UTF-8)"
#define PICKLE "a Python pickle (which is never loaded)"

static const struct lookalike {
    const char *signature; /* in lower case */
    const char *description;
} lookalikes[] = {
    {"version https://git-lfs.", "a Git LFS pointer (run `git lfs pull`)"},
    {"<!doctype html", WEB_PAGE},
    {"<html", WEB_PAGE},
    {"<head", WEB_PAGE},
    {"<?xml", "an XML document (did a download fail?)"},
    {"pk\x03\x04", ZIP},
    {"pk\x05\x06", ZIP},
    {"\x1f\x8b", "compressed with gzip"},
    {"\x89hdf", "an HDF5 file"},
    {"gguf", "a GGUF file"},
    {"{", "JSON text (perhaps a model's symbol or index, and not its weights)"},
    {"\xff\xfe", UTF16},
    {"\xfe\xff", UTF16},
    {"\x80\x02", PICKLE},
    {"\x80\x03", PICKLE},
    {"\x80\x04", PICKLE},
    {"\x80\x05", PICKLE},
};

bool nde_begins_with_any_case(const char *bytes, size_t size, const char *lower_case)
{
    for (size_t i = 0; lower_case[i]; i++) {
        if (i == size)
            return false;
        bool is_upper = bytes[i] >= 'A' && bytes[i] <= 'Z';
        if ((is_upper ? bytes[i] - 'A' + 'a' : bytes[i]) != lower_case[i])
            return false;
    }
    return true;
}

size_t nde_skip_to_text(const char *start, size_t size)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    size_t skipped = nde_begins_with_any_case(start, size, byte_order_mark) ? strlen(byte_order_mark) : 0;
    while (skipped < size && start[skipped] && strchr(" \t\r\n", start[skipped]))
        skipped++;
    return skipped;
}

const char *nde_describe_lookalike(const char *start, size_t size)
{
    const size_t skipped = nde_skip_to_text(start, size);
    for (size_t i = 0; i < sizeof lookalikes / sizeof lookalikes[0]; i++)
        if (nde_begins_with_any_case(start + skipped, size - skipped, lookalikes[i].signature))
            return lookalikes[i].description;
    return NULL;
}
