#include "base/utf8.h"

size_t nde_decode_utf8(const char *bytes, size_t size, uint32_t *code)
{
    static const uint32_t least_of_width[] = {0, 0, 0x80, 0x800, 0x10000};
    unsigned char lead = (unsigned char)bytes[0];
    size_t width = lead < 0x80 ? 1 : lead < 0xc0 ? 0 : lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : lead < 0xf8 ? 4 : 0;
    if (width == 0 || width > size)
        return 0;
    *code = width == 1 ? lead : lead & (0x7fU >> width);
    for (size_t i = 1; i < width; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        *code = *code << 6 | (uint32_t)(bytes[i] & 0x3f);
    }
    bool is_surrogate = *code >= 0xd800 && *code <= 0xdfff;
    return *code < least_of_width[width] || *code > 0x10ffff || is_surrogate ? 0 : width;
}

bool nde_is_utf8(const char *bytes, size_t size)
{
    for (size_t done = 0, width; done < size; done += width) {
        uint32_t code;
        width = nde_decode_utf8(bytes + done, size - done, &code);
        if (width == 0)
            return false;
    }
    return true;
}
