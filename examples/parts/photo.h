/* JPEG files, decoded by libjpeg. */
#ifndef EXAMPLES_PHOTO_H
#define EXAMPLES_PHOTO_H

#include <ndengine/ndengine.h>

/* Red, green and blue as uint8 (3, height, width), turned upright as its EXIF data say. A colour profile is ignored.
 * Complains, and returns NULL, if it cannot. */
nde_array *load_photo(nde_scope *s, const char *path);

#endif
