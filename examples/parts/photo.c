#include "photo.h"

#include "command.h"

#include <errno.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* These need stdio.h first. */
#include <jerror.h>
#include <jpeglib.h>
#include <libexif/exif-data.h>

/* A small file can claim any size, and any number of scans. Cameras write 200 million pixels, and about ten scans. */
enum { MOST_PIXELS = 1 << 28, MOST_SCANS = 500 };
enum { EXIF_MARKER = JPEG_APP0 + 1 };

typedef struct decoder {
    struct jpeg_decompress_struct jpeg;
    struct jpeg_error_mgr errors;
    struct jpeg_progress_mgr progress;
    jmp_buf escape;
    char message[JMSG_LENGTH_MAX];
    unsigned char *pixels;
    int orientation;
} decoder;

_Noreturn static void refuse(decoder *d, const char *message)
{
    snprintf(d->message, sizeof d->message, "%s", message);
    longjmp(d->escape, 1);
}

/* libjpeg's own handler would end the process. */
static void on_error(j_common_ptr jpeg)
{
    char message[JMSG_LENGTH_MAX];
    jpeg->err->format_message(jpeg, message);
    refuse(jpeg->client_data, message);
}

/* libjpeg only warns of a damaged image, and paints what is lost grey. The quirks of some cameras lose nothing. */
static void on_message(j_common_ptr jpeg, int level)
{
    int code = jpeg->err->msg_code;
    if (level < 0 && code != JWRN_EXTRANEOUS_DATA && code != JWRN_JFIF_MAJOR && code != JWRN_NOT_SEQUENTIAL &&
        code != JWRN_ADOBE_XFORM)
        on_error(jpeg);
}

static void on_progress(j_common_ptr jpeg)
{
    decoder *d = jpeg->client_data;
    if (d->jpeg.input_scan_number > MOST_SCANS)
        refuse(d, "it has over 500 scans");
}

/* From 1 to 8, as EXIF counts. */
static int read_orientation(jpeg_saved_marker_ptr marker)
{
    int orientation = 0;
    for (; marker && !orientation; marker = marker->next) {
        ExifData *exif = exif_data_new_from_data(marker->data, marker->data_length);
        ExifEntry *entry = exif ? exif_content_get_entry(exif->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION) : NULL;
        if (entry && entry->format == EXIF_FORMAT_SHORT && entry->size >= 2)
            orientation = exif_get_short(entry->data, exif_data_get_byte_order(exif));
        exif_data_unref(exif);
    }
    return orientation >= 1 && orientation <= 8 ? orientation : 1;
}

/* Grey becomes RGB here, but libjpeg leaves CMYK as it is. */
static bool decode(decoder *d, FILE *file)
{
    struct jpeg_decompress_struct *jpeg = &d->jpeg;
    jpeg->err = jpeg_std_error(&d->errors);
    jpeg->client_data = d;
    d->errors.error_exit = on_error;
    d->errors.emit_message = on_message;
    d->progress.progress_monitor = on_progress;
    if (setjmp(d->escape))
        return false;

    jpeg_create_decompress(jpeg);
    jpeg->progress = &d->progress;
    jpeg_stdio_src(jpeg, file);
    jpeg_save_markers(jpeg, EXIF_MARKER, UINT16_MAX);
    jpeg_read_header(jpeg, TRUE);
    if ((int64_t)jpeg->image_width * jpeg->image_height > MOST_PIXELS)
        refuse(d, "it has over 268 million pixels");
    d->orientation = read_orientation(jpeg->marker_list);
    jpeg->out_color_space = jpeg->num_components == 4 ? JCS_CMYK : JCS_RGB;
    jpeg_start_decompress(jpeg);

    size_t row_size = (size_t)jpeg->output_width * (size_t)jpeg->output_components;
    d->pixels = malloc(row_size * jpeg->output_height);
    if (!d->pixels)
        refuse(d, "out of memory");
    while (jpeg->output_scanline < jpeg->output_height)
        jpeg_read_scanlines(jpeg, &(JSAMPROW){d->pixels + row_size * jpeg->output_scanline}, 1);
    return true;
}

/* Adobe's files hold what each ink leaves of white, and others the ink itself. */
static nde_array *inks_to_rgb(nde_scope *s, nde_array *inks, bool is_adobes)
{
    nde_array *white = nde_float(s, 255), *light = nde_astype(s, inks, NDE_FLOAT32);
    light = is_adobes ? light : nde_subtract(s, white, light);
    nde_array *rgb = nde_multiply(s, nde_slice(s, light, 0, 0, 3, 1), nde_slice(s, light, 0, 3, 4, 1));
    return nde_astype(s, nde_round(s, nde_divide(s, rgb, white)), NDE_UINT8);
}

static nde_array *turn_upright(nde_scope *s, nde_array *image, int orientation)
{
    static const struct turn {
        bool transposes, flips_rows, flips_columns; /* in that order */
    } turns[] = {{0, 0, 0}, {0, 0, 1}, {0, 1, 1}, {0, 1, 0}, {1, 0, 0}, {1, 0, 1}, {1, 1, 1}, {1, 1, 0}};
    const struct turn *turn = &turns[orientation - 1];
    image = turn->transposes ? nde_matrix_transpose(s, image) : image;
    image = turn->flips_rows ? nde_flip(s, image, NDE_AXES(1)) : image;
    return turn->flips_columns ? nde_flip(s, image, NDE_AXES(2)) : image;
}

static nde_array *to_array(nde_scope *s, const decoder *d)
{
    int64_t height = d->jpeg.output_height, width = d->jpeg.output_width, depth = d->jpeg.output_components;
    nde_array *image = nde_from_host(s, d->pixels, height * width * depth, NDE_UINT8, NDE_SHAPE(height, width, depth));
    image = nde_permute_dims(s, image, NDE_AXES(2, 0, 1));
    image = turn_upright(s, depth == 4 ? inks_to_rgb(s, image, d->jpeg.saw_Adobe_marker) : image, d->orientation);
    return succeeded(s) ? image : NULL;
}

nde_array *load_photo(nde_scope *s, const char *path)
{
    FILE *file = fopen(path, "rb");
    if (!file) {
        complain("%s: cannot open it: %s", path, strerror(errno));
        return NULL;
    }
    decoder d = {0};
    nde_array *image = NULL;
    if (decode(&d, file))
        image = to_array(s, &d);
    else if (ferror(file))
        complain("%s: cannot read it: %s", path, strerror(errno));
    else
        complain("%s: cannot decode it: %s", path, d.message);
    jpeg_destroy_decompress(&d.jpeg);
    free(d.pixels);
    fclose(file);
    return image;
}
