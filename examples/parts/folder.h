/* The JSON files of a model's folder. Whatever fails here has complained. */
#ifndef EXAMPLES_FOLDER_H
#define EXAMPLES_FOLDER_H

#include <jansson.h>
#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct file_path {
    char text[PATH_MAX];
} file_path;

/* A path that would be too long is left empty, and so names no file. */
file_path path_in_folder(const char *folder, const char *name);
bool folder_has(const char *folder, const char *name);

/* A JSON object, for the caller to release; or NULL. */
json_t *read_json(const char *folder, const char *name);

/* The whole file with a NUL after it, for the caller to free; or NULL. */
char *read_whole_file(const char *path, size_t *length);

/* A member of an object, or NULL if it is absent or null. */
json_t *setting(const json_t *object, const char *key);
bool setting_is(const json_t *object, const char *key, const char *text);

/* Says that this member's value is not implemented, and returns false. `where` names the object. */
bool refuse_setting(const char *where, const json_t *object, const char *key);

/* Refuses the first of the members that is present, and neither null, false, 0 nor "". The list ends with NULL. */
bool require_unset(const char *where, const json_t *object, const char *const *keys);

#endif
