#include "image_set.h"

#include "command.h"
#include "imagenet.h"
#include "photo.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

enum { HELD_OUT_EVERY = 5, FIRST_HELD_OUT = 1 };

typedef struct listing {
    struct dirent **entries;
    int count;
} listing;

static int is_visible(const struct dirent *entry)
{
    return entry->d_name[0] != '.';
}

static int is_jpeg(const struct dirent *entry)
{
    const char *dot = strrchr(entry->d_name, '.');
    return is_visible(entry) && dot && (strcasecmp(dot, ".jpg") == 0 || strcasecmp(dot, ".jpeg") == 0);
}

static int by_bytes(const struct dirent **a, const struct dirent **b)
{
    return strcmp((*a)->d_name, (*b)->d_name);
}

static void free_listing(listing list)
{
    for (int i = 0; i < list.count; i++)
        free(list.entries[i]);
    free((void *)list.entries);
}

static bool list_folder(const char *folder, int (*wanted)(const struct dirent *), listing *list)
{
    list->count = scandir(folder, &list->entries, wanted, by_bytes);
    return list->count >= 0 || complain("%s: cannot list it: %s", folder, strerror(errno));
}

typedef struct joined {
    char text[PATH_MAX];
} joined;

/* One that would be too long is left empty, and so names no file. */
static joined join(const char *folder, const char *name)
{
    joined path;
    if (snprintf(path.text, sizeof path.text, "%s/%s", folder, name) >= (int)sizeof path.text)
        path.text[0] = '\0';
    return path;
}

static bool list_classes(const char *folder, image_set *set)
{
    listing all = {0};
    if (!list_folder(folder, is_visible, &all))
        return false;
    set->classes = all.entries;
    for (int i = 0; i < all.count; i++) {
        struct stat status;
        if (stat(join(folder, all.entries[i]->d_name).text, &status) == 0 && S_ISDIR(status.st_mode))
            set->classes[set->n_classes++] = all.entries[i];
        else
            free(all.entries[i]);
    }
    return set->n_classes >= 2 ||
           complain("%s: it must have a folder of JPEGs for each of at least two classes", folder);
}

static bool is_held_out(int position)
{
    return position % HELD_OUT_EVERY == FIRST_HELD_OUT;
}

static bool load_class(nde_scope *scratch, const char *folder, listing files, int label, image_set *set,
                       int64_t *filled)
{
    for (int i = 0; i < files.count; i++) {
        const labelled_images *part = is_held_out(i) ? &set->held_out : &set->training;
        const nde_index place = NDE_AT(filled[is_held_out(i)]++);
        nde_array *photo = load_photo(scratch, join(folder, files.entries[i]->d_name).text);
        if (!photo)
            return false;
        nde_array *fitted = nde_round(scratch, fit_photo(scratch, photo, nde_shape(part->pixels)[2]));
        nde_setitem(scratch, part->pixels, &place, 1, nde_astype(scratch, fitted, NDE_UINT8));
        nde_setitem(scratch, part->labels, &place, 1, nde_int(scratch, label));
        nde_scope_reset(scratch);
    }
    return succeeded(scratch);
}

static labelled_images room_for(nde_scope *s, int64_t count, int64_t side)
{
    return (labelled_images){nde_zeros(s, NDE_UINT8, NDE_SHAPE(count, 3, side, side)),
                             nde_zeros(s, NDE_INT64, NDE_SHAPE(count))};
}

static bool load_classes(nde_scope *s, nde_scope *scratch, const char *folder, int64_t side, image_set *set,
                         listing *files)
{
    int64_t counts[2] = {0}, filled[2] = {0};
    for (int label = 0; label < set->n_classes; label++) {
        const joined own = join(folder, set->classes[label]->d_name);
        if (!list_folder(own.text, is_jpeg, &files[label]))
            return false;
        if (files[label].count <= FIRST_HELD_OUT)
            return complain("%s: a class needs at least two images, named .jpg or .jpeg", own.text);
        for (int i = 0; i < files[label].count; i++)
            counts[is_held_out(i)]++;
    }
    set->training = room_for(s, counts[0], side);
    set->held_out = room_for(s, counts[1], side);
    bool ok = succeeded(s);
    for (int label = 0; ok && label < set->n_classes; label++)
        ok = load_class(scratch, join(folder, set->classes[label]->d_name).text, files[label], label, set, filled);
    return ok;
}

bool load_image_set(nde_scope *s, nde_scope *scratch, const char *folder, int64_t side, image_set *set)
{
    *set = (image_set){0};
    if (!list_classes(folder, set))
        return false;
    listing *files = calloc((size_t)set->n_classes, sizeof *files);
    const bool ok = files ? load_classes(s, scratch, folder, side, set, files) : complain("out of memory");
    for (int label = 0; files && label < set->n_classes; label++)
        free_listing(files[label]);
    free(files);
    return ok;
}

void free_image_set(image_set *set)
{
    free_listing((listing){set->classes, set->n_classes});
}
