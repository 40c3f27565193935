/* Labelled photographs: a folder with a folder of JPEGs for each class. */
#ifndef EXAMPLES_IMAGE_SET_H
#define EXAMPLES_IMAGE_SET_H

#include <dirent.h>
#include <ndengine/ndengine.h>

typedef struct labelled_images {
    nde_array *pixels; /* uint8 (count, 3, side, side) */
    nde_array *labels; /* int64 (count) */
} labelled_images;

typedef struct image_set {
    struct dirent **classes; /* in the order of their names' bytes */
    int n_classes;
    labelled_images training, held_out; /* the second has every fifth image of each class, from its second on */
} image_set;

/* The arrays belong to `s`, and `scratch` is reset. Complains, and returns false, if it cannot. Call free_image_set
 * either way. */
bool load_image_set(nde_scope *s, nde_scope *scratch, const char *folder, int64_t side, image_set *set);
void free_image_set(image_set *set);

#endif
