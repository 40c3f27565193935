/* An optimiser and its parameters as a .safetensors file. It has "settings", and for each parameter "parameter/NAME",
 * "record/NAME" and any "state/NAME". The format has no checksum, so the metadata has one of ours. */
#include "base/hash.h"
#include "base/text.h"
#include "io/stream/fault.h"
#include "optim/optimizer.h"

#include <inttypes.h>
#include <math.h>
#include <ndengine/ndengine.h>
#include <stdio.h>

static const char METHOD_KEY[] = "ndengine.optimizer", CHECKSUM_KEY[] = "ndengine.checksum";

enum { STEPS, LR, WEIGHT_DECAY, MAX_NORM, BETA1, BETA2, EPS, MOMENTUM, DAMPENING, NESTEROV, LAZY_UPDATE, N_SETTINGS };
enum { OWN_STEPS, LR_SCALE, DECAY_SCALE, N_RECORDED };

/* The settings, and then three for each parameter, of which the state may be NULL. */
typedef struct contents {
    int64_t count;
    char **names;
    nde_array **arrays;
} contents;

enum { PARAMETER, RECORD, STATE, N_PARTS };

static int64_t place_of(int32_t slot, int part)
{
    return 1 + (int64_t)slot * N_PARTS + part;
}

static bool list_contents(nde_scope *s, const nde_optimizer *o, contents *c)
{
    static const char *const folders[N_PARTS] = {"parameter", "record", "state"};
    const int64_t count = place_of(o->count, 0);
    c->names = (char **)nde_calloc((size_t)count * sizeof(char *));
    c->arrays = (nde_array **)nde_calloc((size_t)count * sizeof(nde_array *));
    c->count = c->names && c->arrays ? count : 0;
    bool ok = c->count > 0;
    for (int64_t i = 0; ok && i < count; i++) {
        nde_text name = {0};
        if (i == 0)
            nde_text_add(&name, "settings");
        else
            nde_text_add(&name, "%s/%s", folders[(i - 1) % N_PARTS], o->slots[(i - 1) / N_PARTS].name);
        c->names[i] = name.data;
        ok = !name.failed;
    }
    return ok || nde_scope_fail(s, NDE_ERROR_MEMORY, "out of memory");
}

static void free_contents(const contents *c)
{
    for (int64_t i = 0; i < c->count; i++)
        nde_free(c->names[i]);
    nde_free((void *)c->names);
    nde_free((void *)c->arrays);
}

static uint64_t hash_of(nde_scope *s, const char *name, nde_array *a)
{
    const size_t n_words = (size_t)(a->size * nde_itemsize(a->dtype)) / sizeof(uint64_t) + 1;
    uint64_t hash = nde_hash(NDE_HASH_START, name, strlen(name)), *words = nde_malloc(n_words * sizeof *words);
    if (!words) {
        nde_scope_fail(s, NDE_ERROR_MEMORY, "out of memory for a copy of \"%s\"", nde_excerpt_of_name(name).text);
        return 0;
    }
    words[n_words - 1] = 0;
    if (nde_read(s, a, words, a->size, a->dtype) == NDE_OK)
        for (size_t i = 0; i < n_words; i++) {
            hash = (hash ^ words[i]) * UINT64_C(0x9e3779b97f4a7c15);
            hash ^= hash >> 32;
        }
    nde_free(words);
    return hash;
}

typedef struct checksum {
    char text[17];
} checksum;

/* A sum, since the parameters may be listed in another order when the file is loaded. */
static checksum checksum_of(nde_scope *s, const contents *c)
{
    uint64_t sum = 0;
    for (int64_t i = 0; i < c->count && nde_scope_is_ok(s); i++)
        sum += c->arrays[i] ? hash_of(s, c->names[i], c->arrays[i]) : 0;
    checksum result;
    (void)snprintf(result.text, sizeof result.text, "%016" PRIx64, sum);
    return result;
}

/* ---- Saving ---- */

static void write_contents(nde_scope *s, nde_optimizer *o, contents *c, const char *path)
{
    const nde_optimizer_options *given = &o->options;
    const double settings[N_SETTINGS] = {(double)o->n_steps, given->lr,       given->weight_decay, given->max_norm,
                                         given->beta1,       given->beta2,    given->eps,          given->momentum,
                                         given->dampening,   given->nesterov, given->lazy_update};
    c->arrays[0] = nde_from_host(s, settings, N_SETTINGS, NDE_FLOAT64, NDE_SHAPE(N_SETTINGS));
    for (int32_t i = 0; i < o->count; i++) {
        const nde_optimizer_slot *slot = &o->slots[i];
        const double record[N_RECORDED] = {(double)slot->n_steps, slot->lr_scale, slot->decay_scale};
        c->arrays[place_of(i, PARAMETER)] = slot->parameter;
        c->arrays[place_of(i, RECORD)] = nde_from_host(s, record, N_RECORDED, NDE_FLOAT64, NDE_SHAPE(N_RECORDED));
        c->arrays[place_of(i, STATE)] = slot->state;
    }
    const checksum sum = checksum_of(s, c);
    int64_t count = 0;
    for (int64_t i = 0; i < c->count; i++) {
        char *name = c->names[i];
        if (c->arrays[i]) {
            c->names[i] = c->names[count];
            c->names[count] = name;
            c->arrays[count++] = c->arrays[i];
        }
    }
    nde_save(s, path, (const char *const *)c->names, c->arrays, count,
             &(nde_save_options){.size = sizeof(nde_save_options),
                                 .format = NDE_FILE_SAFETENSORS,
                                 .metadata_keys = (const char *[]){METHOD_KEY, CHECKSUM_KEY},
                                 .metadata_values = (const char *[]){nde_method_name(o->method), sum.text},
                                 .metadata_count = 2});
}

/* ---- Loading ---- */

static nde_array *load_like(nde_scope *s, nde_file *file, const char *name, nde_device *device, nde_dtype dtype,
                            const int64_t *shape, int32_t ndim)
{
    const int64_t index = nde_file_find(file, name);
    if (index < 0 || nde_file_refusal(file, index))
        return nde_scope_fail(s, NDE_ERROR_FORMAT, "it has no \"%s\"", nde_excerpt_of_name(name).text);
    const int32_t stored_ndim = nde_file_ndim(file, index);
    if (nde_file_dtype(file, index) != dtype || stored_ndim != ndim ||
        (ndim > 0 && memcmp(nde_file_shape(file, index), shape, (size_t)ndim * sizeof *shape) != 0))
        return nde_scope_fail(s, NDE_ERROR_FORMAT, "\"%s\" is %s %s there, and %s %s here",
                              nde_excerpt_of_name(name).text, nde_dtype_name(nde_file_dtype(file, index)),
                              NDE_LIST_TEXT(nde_file_shape(file, index), stored_ndim), nde_dtype_name(dtype),
                              NDE_LIST_TEXT(shape, ndim));
    nde_device *callers = s->device;
    s->device = device;
    nde_array *array = nde_file_load_at(s, file, index);
    s->device = callers;
    return nde_wait(s, array) == NDE_OK ? array : NULL;
}

static bool check_count(nde_scope *s, double steps)
{
    return (steps >= 0 && steps <= 0x1p53 && steps == floor(steps)) ||
           nde_scope_fail(s, NDE_ERROR_FORMAT, "a count of steps is %g", steps);
}

static bool load_parts(nde_scope *s, const nde_optimizer *o, nde_file *file, contents *c, int32_t n_moments)
{
    for (int32_t i = 0; i < o->count && nde_scope_is_ok(s); i++) {
        const nde_array *p = o->slots[i].parameter;
        const int64_t planes = n_moments + nde_is_half(p->dtype);
        char *const *names = c->names + place_of(i, 0);
        nde_array **arrays = c->arrays + place_of(i, 0);
        arrays[PARAMETER] = load_like(s, file, names[PARAMETER], p->storage->device, p->dtype, p->shape, p->ndim);
        arrays[RECORD] = load_like(s, file, names[RECORD], &s->engine->cpu, NDE_FLOAT64, NDE_SHAPE(N_RECORDED));
        if (planes > 0)
            arrays[STATE] = load_like(s, file, names[STATE], p->storage->device, nde_without_halves(p->dtype),
                                      NDE_SHAPE(planes, p->size));
    }
    return nde_scope_is_ok(s);
}

static bool has_nothing_else(nde_scope *s, const nde_file *file, const contents *c)
{
    bool *is_known = nde_calloc((size_t)nde_file_count(file));
    if (!is_known)
        return nde_scope_fail(s, NDE_ERROR_MEMORY, "out of memory");
    for (int64_t i = 0; i < c->count; i++)
        if (c->arrays[i])
            is_known[nde_file_find(file, c->names[i])] = true;
    for (int64_t i = 0; i < nde_file_count(file); i++)
        if (!is_known[i])
            nde_scope_fail(s, NDE_ERROR_FORMAT, "it has \"%s\", which the optimiser has not",
                           nde_excerpt_of_name(nde_file_name(file, i)).text);
    nde_free(is_known);
    return nde_scope_is_ok(s);
}

static bool check_method(nde_scope *s, const nde_optimizer *o, const nde_file *file)
{
    const char *method = nde_file_metadata(file, METHOD_KEY);
    if (!method || !nde_file_metadata(file, CHECKSUM_KEY))
        return nde_scope_fail(s, NDE_ERROR_FORMAT, "it is no optimiser's state");
    return strcmp(method, nde_method_name(o->method)) == 0 ||
           nde_scope_fail(s, NDE_ERROR_FORMAT, "it is the state of %s, not of %s", nde_excerpt_of_name(method).text,
                          nde_method_name(o->method));
}

static nde_optimizer_options options_from(nde_optimizer_options options, const double *settings)
{
    options.lr = settings[LR];
    options.weight_decay = settings[WEIGHT_DECAY];
    options.max_norm = settings[MAX_NORM];
    options.beta1 = settings[BETA1];
    options.beta2 = settings[BETA2];
    options.eps = settings[EPS];
    options.momentum = settings[MOMENTUM];
    options.dampening = settings[DAMPENING];
    options.nesterov = settings[NESTEROV] != 0;
    options.lazy_update = settings[LAZY_UPDATE] != 0;
    return options;
}

static bool read_records(nde_scope *s, const nde_optimizer *o, const contents *c, double (*records)[N_RECORDED])
{
    for (int32_t i = 0; i < o->count; i++)
        if (nde_read(s, c->arrays[place_of(i, RECORD)], records[i], N_RECORDED, NDE_FLOAT64) != NDE_OK ||
            !check_count(s, records[i][OWN_STEPS]) || !nde_check_factor(s, "a scale", records[i][LR_SCALE]) ||
            !nde_check_factor(s, "a scale", records[i][DECAY_SCALE]))
            return false;
    return true;
}

/* An interruption would leave half of it. */
static void adopt(nde_scope *s, nde_optimizer *o, const contents *c, double (*records)[N_RECORDED])
{
    nde_patience *patience = s->patience;
    s->patience = NULL;
    for (int32_t i = 0; i < o->count; i++) {
        nde_optimizer_slot *slot = &o->slots[i];
        nde_assign(s, slot->parameter, c->arrays[place_of(i, PARAMETER)]);
        nde_release(slot->state);
        slot->state = nde_retain(c->arrays[place_of(i, STATE)]);
        slot->n_steps = (int64_t)records[i][OWN_STEPS];
        slot->lr_scale = records[i][LR_SCALE];
        slot->decay_scale = records[i][DECAY_SCALE];
    }
    s->patience = patience;
}

static void read_file(nde_scope *s, nde_optimizer *o, contents *c, nde_file *file)
{
    double settings[N_SETTINGS];
    if (check_method(s, o, file))
        c->arrays[0] = load_like(s, file, c->names[0], &s->engine->cpu, NDE_FLOAT64, NDE_SHAPE(N_SETTINGS));
    if (nde_read(s, c->arrays[0], settings, N_SETTINGS, NDE_FLOAT64) != NDE_OK)
        return;
    const nde_optimizer_options options = options_from(o->options, settings);
    if (!load_parts(s, o, file, c, nde_count_moments(o->method, &options)) || !has_nothing_else(s, file, c))
        return;
    if (strcmp(checksum_of(s, c).text, nde_file_metadata(file, CHECKSUM_KEY)) != 0)
        nde_scope_fail(s, NDE_ERROR_FORMAT, "it is damaged: its arrays do not have the checksum that it records");
    double(*records)[N_RECORDED] = nde_malloc((size_t)o->count * sizeof *records);
    if (!records) {
        nde_scope_fail(s, NDE_ERROR_MEMORY, "out of memory");
    } else if (read_records(s, o, c, records) && check_count(s, settings[STEPS]) &&
               nde_check_settings(s, o->method, &options)) {
        adopt(s, o, c, records);
        o->options = options;
        o->n_steps = (int64_t)settings[STEPS];
    } else if (s->error.status == NDE_ERROR_ARGUMENT) {
        s->error.status = NDE_ERROR_FORMAT;
    }
    nde_free(records);
}

static void read_contents(nde_scope *s, nde_optimizer *o, contents *c, const char *path)
{
    nde_file *file = nde_file_open(s, path, NULL);
    if (!file)
        return;
    read_file(s, o, c, file);
    nde_file_close(file);
    if (!nde_scope_is_ok(s))
        nde_scope_blame(s, path);
}

static nde_status transfer(nde_scope *s, const char *call, nde_optimizer *o, const char *path,
                           void (*move)(nde_scope *, nde_optimizer *, contents *, const char *))
{
    if (!nde_check_optimizer(s, call, o))
        return nde_scope_status(s);
    const int64_t mark = s->n_handles;
    const nde_recording_mode mode = nde_set_recording(s, NDE_PAUSED);
    contents c;
    if (list_contents(s, o, &c))
        move(s, o, &c, path);
    if (!nde_scope_is_ok(s))
        nde_scope_blame(s, call);
    free_contents(&c);
    nde_set_recording(s, mode);
    nde_scope_keep_only(s, mark, NULL);
    return nde_scope_status(s);
}

nde_status nde_optimizer_save(nde_scope *s, nde_optimizer *optimizer, const char *path)
{
    return transfer(s, "optimizer_save", optimizer, path, write_contents);
}

nde_status nde_optimizer_load(nde_scope *s, nde_optimizer *optimizer, const char *path)
{
    return transfer(s, "optimizer_load", optimizer, path, read_contents);
}
