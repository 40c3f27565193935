/* JPEG files of four plain quarters. */
#ifndef TESTS_EXAMPLES_PICTURES_H
#define TESTS_EXAMPLES_PICTURES_H

#include "running.h"

#include <jpeglib.h>

typedef struct picture {
    unsigned width, height;
    J_COLOR_SPACE given, stored;
    unsigned char quarters[4][4]; /* row by row */
    bool is_progressive;
    unsigned char orientation;
} picture;

static inline void write_picture(const path *file, const picture *p)
{
    struct jpeg_error_mgr errors;
    struct jpeg_compress_struct jpeg = {.err = jpeg_std_error(&errors)};
    FILE *stream = fopen(file->text, "wb");
    ck_assert_ptr_nonnull(stream);
    jpeg_create_compress(&jpeg);
    jpeg_stdio_dest(&jpeg, stream);
    size_t depth = p->given == JCS_GRAYSCALE ? 1 : p->given == JCS_CMYK ? 4 : 3;
    jpeg.image_width = p->width, jpeg.image_height = p->height;
    jpeg.input_components = (int)depth, jpeg.in_color_space = p->given;
    jpeg_set_defaults(&jpeg);
    jpeg_set_colorspace(&jpeg, p->stored);
    jpeg_set_quality(&jpeg, 100, TRUE);
    if (p->is_progressive)
        jpeg_simple_progression(&jpeg);
    jpeg_start_compress(&jpeg, TRUE);
    /* Big-endian TIFF with one entry: tag 0x112 is one short. */
    const JOCTET exif[32] = {'E', 'x', 'i', 'f', 0,    0, 'M', 'M', 0, 42, 0, 0, 0,
                             8,   0,   1,   1,   0x12, 0, 3,   0,   0, 0,  1, 0, p->orientation};
    if (p->orientation)
        jpeg_write_marker(&jpeg, JPEG_APP0 + 1, exif, sizeof exif);
    static unsigned char row[4 << 16];
    for (unsigned y = 0; y < p->height; y++) {
        for (size_t x = 0; x < p->width; x++)
            memcpy(row + x * depth, p->quarters[2 * (2 * y >= p->height) + (2 * x >= p->width)], depth);
        jpeg_write_scanlines(&jpeg, &(JSAMPROW){row}, 1);
    }
    jpeg_finish_compress(&jpeg);
    jpeg_destroy_compress(&jpeg);
    ck_assert_int_eq(fclose(stream), 0);
}

#endif
