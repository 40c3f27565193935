#include "io/mxnet/weights.h"

#include "io/file.h"
#include "io/mxnet/symbol.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

/* A sparse record of a few bytes can declare any shape. */
#define MOST_DENSIFIED_ELEMENTS (INT64_C(1) << 30)

static size_t length_without(const char *path, const char *ending)
{
    const size_t length = strlen(path), size = strlen(ending);
    return length >= size && strcmp(path + length - size, ending) == 0 ? length - size : length;
}

static const char *start_of(nde_scope *s, nde_form *memory, const char *text, size_t length)
{
    char *start = nde_form_allocate(s, memory, (int64_t)length + 1, 1);
    return start ? memcpy(start, text, length) : NULL;
}

static const char *last_part(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

/* ".params", with or without an epoch such as "-0012" before it. Fewer digits are more likely another model's depth. */
static bool is_params_ending(const char *ending)
{
    const size_t digits = ending[0] == '-' ? strspn(ending + 1, "0123456789") : 0;
    return strcmp(digits >= 4 ? ending + 1 + digits : ending, ".params") == 0;
}

typedef struct candidates {
    int64_t count;
    char first[sizeof(struct dirent)], last[sizeof(struct dirent)];
} candidates;

static void list_candidates(DIR *folder, const char *name, candidates *found)
{
    const size_t length = strlen(name);
    for (const struct dirent *entry = readdir(folder); entry; entry = readdir(folder)) {
        if (strncmp(entry->d_name, name, length) != 0 || !is_params_ending(entry->d_name + length))
            continue;
        if (found->count == 0 || strcmp(entry->d_name, found->first) < 0)
            snprintf(found->first, sizeof found->first, "%s", entry->d_name);
        if (found->count++ == 0 || strcmp(entry->d_name, found->last) > 0)
            snprintf(found->last, sizeof found->last, "%s", entry->d_name);
    }
}

/* The last epoch need not be the best, nor the first the export, so of several none is guessed. */
static const char *find_beside(nde_scope *s, nde_form *memory, const char *stem)
{
    const char *name = last_part(stem), *folder_path = start_of(s, memory, stem, (size_t)(name - stem));
    if (!folder_path)
        return NULL;
    DIR *folder = opendir(folder_path[0] ? folder_path : ".");
    if (!folder)
        return errno == ENOMEM ? nde_scope_fail(s, NDE_ERROR_MEMORY, "out of memory")
                               : nde_mxnet_join(s, memory, stem, "-0000.params");
    candidates found = {0};
    list_candidates(folder, name, &found);
    closedir(folder);
    if (found.count > 1)
        return nde_scope_fail(
            s, NDE_ERROR_AMBIGUOUS, "%lld files of weights lie beside it, from %s to %s: name one as its params",
            (long long)found.count, nde_excerpt_of_name(found.first).text, nde_excerpt_of_name(found.last).text);
    return found.count ? nde_mxnet_join(s, memory, folder_path, found.first) : NULL;
}

bool nde_open_mxnet_weights(nde_scope *s, nde_form *memory, const char *symbol_path, const nde_model_options *options,
                            nde_mxnet_weights *weights)
{
    *weights = (nde_mxnet_weights){.memory = memory};
    const char *path = options->params_path;
    if (path && options->params)
        return nde_scope_fail(s, NDE_ERROR_ARGUMENT, "the params are given both as a path and as bytes");
    if (!path && !options->params && symbol_path) {
        const int64_t length = nde_lesser((int64_t)length_without(symbol_path, "-symbol.json"),
                                          (int64_t)length_without(symbol_path, ".json"));
        weights->stem = start_of(s, memory, symbol_path, (size_t)length);
        path = weights->stem ? find_beside(s, memory, weights->stem) : NULL;
    }
    if (path)
        weights->file = nde_file_open(s, path, NULL);
    else if (options->params)
        weights->file = nde_file_open_memory(s, options->params, options->params_size, NULL);
    return nde_scope_is_ok(s);
}

static nde_array *densified(nde_scope *s, nde_array *weight, const char *name)
{
    if (!weight || !weight->object)
        return weight;
    if (nde_size(weight) > MOST_DENSIFIED_ELEMENTS)
        return nde_scope_fail(s, NDE_ERROR_UNSUPPORTED, "the sparse weight '%s' is over the limit of %lld elements",
                              nde_excerpt_of_name(name).text, (long long)MOST_DENSIFIED_ELEMENTS);
    return nde_to_dense(s, weight);
}

nde_array *nde_load_mxnet_weight(nde_scope *s, const nde_mxnet_weights *weights, const char *name)
{
    static const char *const prefixes[] = {"arg:", "aux:", ""};
    for (size_t i = 0; weights->file && i < sizeof prefixes / sizeof *prefixes; i++) {
        const char *stored_name = nde_mxnet_join(s, weights->memory, prefixes[i], name);
        const int64_t index = stored_name ? nde_file_find(weights->file, stored_name) : -1;
        if (index >= 0)
            return densified(s, nde_file_load_at(s, weights->file, index), name);
    }
    return NULL;
}

void nde_fail_missing_mxnet_weight(nde_scope *s, const nde_mxnet_weights *weights, const char *name)
{
    const nde_excerpt weight = nde_excerpt_of_name(name);
    const char *path = weights->file ? nde_file_path(weights->file) : NULL;
    if (weights->file)
        nde_scope_fail(s, NDE_ERROR_FORMAT, "the weight '%s' is not among the %lld arrays of %s", weight.text,
                       (long long)nde_file_count(weights->file),
                       path ? nde_excerpt_of_name(last_part(path)).text : "its params");
    else if (weights->stem)
        nde_scope_fail(s, NDE_ERROR_NOT_FOUND,
                       "it needs the weight '%s', but no %s-0000.params or other epoch lies beside it: name its params",
                       weight.text, nde_excerpt_of_name(last_part(weights->stem)).text);
    else
        nde_scope_fail(s, NDE_ERROR_NOT_FOUND, "it needs the weight '%s', but no params are given", weight.text);
}
