/* The chapters on files. */
#include "robustness/workload.h"
#include "support/onnx_bytes.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char *const extensions[] = {"npy", "npz", "safetensors", "params", "json", "onnx"};

typedef struct path {
    char text[2 * PATH_BYTES];
} path;

static path path_in(const char *folder, const char *extension)
{
    path file;
    snprintf(file.text, sizeof file.text, "%s/saved.%s", folder, extension);
    return file;
}

void make_folder(char folder[PATH_BYTES])
{
    const char *parent = getenv("TMPDIR");
    snprintf(folder, PATH_BYTES, "%s/ndengine-test-XXXXXX", parent && *parent ? parent : "/tmp");
    ck_assert_ptr_nonnull(mkdtemp(folder));
}

bool remove_folder(const char *folder)
{
    for (int i = 0; i < COUNT(extensions); i++)
        unlink(path_in(folder, extensions[i]).text);
    return rmdir(folder) == 0;
}

/* Saves two arrays, and returns the file, opened. */
static nde_file *round_trip(trial *t, const char *extension, const nde_save_options *options, bool map)
{
    nde_scope *s = t->s;
    const path file = path_in(t->folder, extension);
    nde_array *arrays[] = {nde_matrix_transpose(s, one_to_six(s)), VECTOR(s, int16_t, -7)};
    nde_save(s, file.text, (const char *[]){"a name of more than sixteen bytes", "b"}, arrays, 2, options);
    nde_file *opened = nde_file_open(s, file.text, &(nde_load_options){sizeof(nde_load_options), .map = map});
    CLAIM_VALUES(t, nde_file_load(s, opened, "a name of more than sixteen bytes"), 1, 3, 5, 2, 4, 6);
    CLAIM_VALUES(t, nde_file_load_at(s, opened, 1), -7);
    return opened;
}

void use_npy(trial *t)
{
    nde_scope *s = t->s;
    const path file = path_in(t->folder, "npy");
    nde_array *x = one_to_six(s);
    nde_save(s, file.text, NULL, &x, 1, NULL);
    CLAIM_VALUES(t, nde_load_npy(s, file.text), 1, 2, 3, 4, 5, 6);

    size_t size = 0;
    void *bytes =
        nde_save_memory(s, &size, NULL, &x, 1, &(nde_save_options){sizeof(nde_save_options), .format = NDE_FILE_NPY});
    nde_file *opened = nde_file_open_memory(s, bytes, size, NULL);
    CLAIM_VALUES(t, nde_file_load_at(s, opened, 0), 1, 2, 3, 4, 5, 6);
    nde_file_close(opened);
    nde_free_saved(bytes);
}

void use_npz(trial *t)
{
    nde_file_close(round_trip(t, "npz", &(nde_save_options){sizeof(nde_save_options), .compress = true}, false));
}

void use_safetensors(trial *t)
{
    const char *key = "format", *value = "a value of more than sixteen bytes";
    const nde_save_options options = {sizeof options, .metadata_keys = &key, .metadata_values = &value,
                                      .metadata_count = 1};
    nde_file *file = round_trip(t, "safetensors", &options, true);
    CLAIM(t, nde_file_metadata(file, key) && strcmp(nde_file_metadata(file, key), value) == 0);
    nde_file_close(file);
}

void use_params(trial *t)
{
    nde_file_close(round_trip(t, "params", NULL, false));
    nde_scope *s = t->s;
    const path file = path_in(t->folder, "params");
    nde_save(s, file.text, NULL, (nde_array *[]){nde_one_hot(s, VECTOR(s, int64_t, 1, 0), 2, NDE_FLOAT32)}, 1, NULL);
    nde_file *opened = nde_file_open(s, file.text, NULL);
    CLAIM_VALUES(t, nde_file_load_at(s, opened, 0), 0, 1, 1, 0);
    nde_file_close(opened);
}

void use_graph_file(trial *t)
{
    nde_scope *s = t->s;
    const path file = path_in(t->folder, "safetensors");
    nde_array *w = nde_parameter(s, "w", nde_matrix_transpose(s, one_to_six(s)));
    nde_array *y = nde_sum(s, nde_multiply(s, w, nde_int(s, 10)), NDE_AXES(1), false);
    nde_graph_save(s, file.text, nde_graph_create(s, &y, 1), NULL);
    nde_graph_run(s, nde_graph_load(s, file.text, NULL), NULL, NULL, 0, &y, 1);
    CLAIM_VALUES(t, y, 90, 120);
}

/* Another thread may begin a trace anew, so only the table's heading is sure to be there. */
void use_trace(trial *t)
{
    nde_scope *s = t->s;
    nde_trace_start(s);
    CLAIM_VALUES(t, nde_sum(s, nde_square(s, one_to_six(s)), NDE_ALL_AXES, false), 91);
    nde_trace_stop(s);
    nde_trace_save(s, path_in(t->folder, "json").text);
    CLAIM(t, nde_trace_summary(s, NULL, 0) > 0);
}

void use_checkpoint(trial *t)
{
    nde_scope *s = t->s;
    const path file = path_in(t->folder, "safetensors");
    nde_optimizer_options options = NDE_OPTIMIZER_OPTIONS_INIT;
    options.lr = 1;
    options.momentum = 0.5;
    options.lazy_update = true;
    options.max_norm = 100;
    nde_array *p = VECTOR(s, float, 1, 2), *q = VECTOR(s, float, 0, 0);
    nde_array *gradient = nde_from_rows(s, VECTOR(s, int32_t, 1, 1), VECTOR(s, float, 1, 3), 2);
    nde_optimizer *first = nde_sgd(s, &p, 1, &options), *second = nde_sgd(s, &q, 1, NULL);
    nde_optimizer_step_with(s, first, &gradient, 1);
    nde_optimizer_save(s, first, file.text);
    nde_optimizer_load(s, second, file.text);
    nde_optimizer_step_with(s, second, &gradient, 1);
    CLAIM_VALUES(t, q, 1, -8);
}

static nde_array *run_saved(trial *t, nde_model *model, nde_array *x)
{
    const path file = path_in(t->folder, "onnx");
    nde_array *y;
    nde_model_save(t->s, model, file.text, NULL);
    nde_model_run(t->s, nde_model_load(t->s, file.text, NULL), NULL, &x, 1, &y, 1);
    return y;
}

void use_saved_onnx(trial *t)
{
    nde_scope *s = t->s;
    const proto file = onnx_sample();
    nde_array *w = nde_reshape(s, VECTOR(s, float, 1, 2), NDE_SHAPE(1, 2));
    nde_model *model = nde_model_from_memory(s, file.bytes, file.size, NULL);
    model = nde_model_with_outputs(s, nde_model_with_parameters(s, model, (const char *[]){"w"}, &w, 1),
                                   (const char *[]){"hidden"}, 1);
    nde_model_run(s, model, NULL, &w, 1, &(nde_array *){NULL}, 1);
    CLAIM_VALUES(t, run_saved(t, model, one_to_six(s)), 5, 11, 17);
}

void use_exported_graph(trial *t)
{
    nde_scope *s = t->s;
    nde_array *x = nde_input(s, "x", NDE_FLOAT32, NDE_SHAPE(NDE_OPEN, 2));
    nde_array *y = nde_sum(s, nde_maximum(s, x, nde_int(s, 2)), NDE_AXES(1), false);
    nde_model *model = nde_model_from_graph(s, nde_graph_create(s, &y, 1), NULL);
    CLAIM_VALUES(t, run_saved(t, model, one_to_six(s)), 4, 7, 11);
}
