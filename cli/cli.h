/* The nde command. A command leaves its error in the scope, and main prints it. */
#ifndef CLI_H
#define CLI_H

#include <ndengine/ndengine.h>
#include <stdio.h>

enum { EXIT_USAGE = 2 };

typedef struct invocation {
    nde_scope *scope;
    char **operands;
    int n_operands;
    bool compress, convert_dtypes, quiet, lists_nodes;
    const char *target, *params; /* NULL unless given */
    const char **outputs;
    int n_outputs;
    int64_t n_runs; /* 0: as many as suit the model */
    int64_t n_layers;
    nde_device_type device;
    int32_t device_id;
} invocation;

/* Each returns an exit status. */
int list_file(const invocation *call);
int show_array(const invocation *call);
int convert_file(const invocation *call);
int show_devices(const invocation *call);
int run_model(const invocation *call);
int bench_model(const invocation *call);

/* The first operand, with the outputs that were asked for. NULL after a failure. */
nde_model *load_model(const invocation *call);
int list_model(const invocation *call, const nde_model *model);

/* The values for a model's inputs. */
typedef struct feed {
    const char **names;
    nde_array **values;
    int32_t count;
    const char **paths; /* the files that they came from */
    int n_paths;
} feed;

/* Reads the operands after the first. With `makes_up`, one may be a shape, and any other input gets a value too. */
bool read_feed(const invocation *call, const nde_model *model, bool makes_up, feed *f);
void free_feed(feed *f);

/* A value for an input, of the given shape. With an ndim of -1, open extents follow those in `f`, or else are 1. */
nde_array *make_up_input(nde_scope *s, const nde_model *model, const nde_model_tensor_info *input, const feed *f,
                         const int64_t *shape, int32_t ndim);

/* The model's input of that name, or NULL. */
const nde_model_tensor_info *find_input(const nde_model *model, const char *name);

/* The tables of nde bench, from that many runs. */
bool print_profile(const invocation *call, nde_model *model, const feed *f, int n_runs);

/* The name, dtype and shape, on a line. */
void print_heading(const char *name, const nde_array *a);
bool print_array(nde_scope *s, const char *label, nde_array *a);

/* Writes at most `most` bytes of text from a file, escaping whatever a terminal might obey, and gives the columns used.
 * With a NULL stream it only counts. */
int print_escaped(FILE *stream, const char *text, size_t most);

/* A column of names is as wide as its widest, but for any that would push the others off the screen. */
int widen_column(int width, const char *name);
void print_column(const char *name, int width);

/* "nde: ", the text and a newline, on stderr, with control characters escaped. Returns EXIT_FAILURE. */
int complain(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* The number that `length` digits spell, or -1. */
int64_t parse_number(const char *text, size_t length);

typedef struct short_text {
    char text[24 * NDE_MAX_NDIM];
} short_text;
short_text spell_shape(const int64_t *shape, int32_t ndim);
short_text spell_bytes(int64_t bytes);
short_text spell_seconds(double seconds);

/* A last column for a sparse array, and "" for a dense one. */
const char *spell_layout(nde_sparse_layout layout);

/* 0 for an array that cannot be loaded. */
int64_t stored_bytes(const nde_file *file, int64_t index);

/* Progress on stderr: one line that changes on a terminal, and elsewhere a line for each tenth. */
typedef struct meter {
    const char *verb;
    int64_t total_bytes;
    int64_t earlier_bytes; /* moved by earlier calls of the library */
    int shown_percent;
    bool is_silent;
} meter;

meter start_meter(const char *verb, int64_t total_bytes, bool quiet);
nde_status advance_meter(void *context, int64_t done_bytes, int64_t total_bytes);
void end_meter(meter *m);

#endif
