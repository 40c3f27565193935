#include "folder.h"

#include "command.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MOST_TEXT_BYTES = 64 << 20 };

file_path path_in_folder(const char *folder, const char *name)
{
    file_path path;
    if (snprintf(path.text, sizeof path.text, "%s/%s", folder, name) >= (int)sizeof path.text)
        path.text[0] = '\0';
    return path;
}

bool folder_has(const char *folder, const char *name)
{
    const file_path path = path_in_folder(folder, name);
    return access(path.text, F_OK) == 0;
}

char *read_whole_file(const char *path, size_t *length)
{
    FILE *file = fopen(path, "rb");
    /* Only the pages that are filled take memory. */
    char *text = file ? malloc(MOST_TEXT_BYTES + 1) : NULL;
    *length = text ? fread(text, 1, MOST_TEXT_BYTES + 1, file) : 0;
    const char *fault = !text || ferror(file) ? strerror(errno) : *length > MOST_TEXT_BYTES ? "over 64 MiB" : NULL;
    if (file)
        fclose(file);
    if (text && !fault) {
        text[*length] = '\0';
        return text;
    }
    complain("%s: %s", path, fault);
    free(text);
    return NULL;
}

json_t *read_json(const char *folder, const char *name)
{
    const file_path path = path_in_folder(folder, name);
    size_t length = 0;
    char *text = read_whole_file(path.text, &length);
    if (!text)
        return NULL;
    json_error_t error;
    json_t *root = json_loadb(text, length, 0, &error);
    free(text);
    if (json_is_object(root))
        return root;
    if (root)
        complain("%s: not a JSON object", path.text);
    else
        complain("%s: line %d: %s", path.text, error.line, error.text);
    json_decref(root);
    return NULL;
}

json_t *setting(const json_t *object, const char *key)
{
    json_t *value = json_object_get(object, key);
    return json_is_null(value) ? NULL : value;
}

bool setting_is(const json_t *object, const char *key, const char *text)
{
    const char *value = json_string_value(setting(object, key));
    return value && strcmp(value, text) == 0;
}

bool refuse_setting(const char *where, const json_t *object, const char *key)
{
    char *value = json_dumps(setting(object, key), JSON_ENCODE_ANY | JSON_COMPACT | JSON_ENSURE_ASCII);
    complain("%s: %s = %.120s is not implemented", where, key, value ? value : "null");
    free(value);
    return false;
}

bool require_unset(const char *where, const json_t *object, const char *const *keys)
{
    for (; *keys; keys++) {
        const json_t *value = setting(object, *keys);
        const bool is_zero = json_is_number(value) && json_number_value(value) == 0;
        if (value && !json_is_false(value) && !is_zero && !setting_is(object, *keys, ""))
            return refuse_setting(where, object, *keys);
    }
    return true;
}
