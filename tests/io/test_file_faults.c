/* Nothing is lost when a save or a load goes wrong. mk/files.mk links this program with --wrap. */
#include "io/scipy_bytes.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

/* Check allocates too, so nothing may be asserted while a failure is planned. */
static atomic_long calls_until_failure;
static bool lacks_nameless_files;
static int n_syncs, n_syncs_before_rename;

static bool fails(int error)
{
    if (calls_until_failure <= 0 || --calls_until_failure > 0)
        return false;
    errno = error;
    return true;
}

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker chooses these names. */
#define WRAP(type, name, parameters, arguments, error, failure, note)                                                  \
    type __real_##name parameters;                                                                                     \
    type __wrap_##name parameters;                                                                                     \
    type __wrap_##name parameters                                                                                      \
    {                                                                                                                  \
        note;                                                                                                          \
        return fails(error) ? failure : __real_##name arguments;                                                       \
    }

WRAP(void *, malloc, (size_t size), (size), ENOMEM, NULL, )
WRAP(void *, realloc, (void *old, size_t size), (old, size), ENOMEM, NULL, )
WRAP(void *, mmap, (void *at, size_t size, int access, int flags, int file, off_t offset),
     (at, size, access, flags, file, offset), ENOMEM, MAP_FAILED, )
WRAP(ssize_t, pread, (int file, void *out, size_t size, off_t offset), (file, out, size, offset), EIO, -1, )
/* Writes come up short too, as on a disk that is nearly full. */
WRAP(ssize_t, pwrite, (int file, const void *data, size_t size, off_t offset),
     (file, data, size > 100 ? size - 50 : size, offset), ENOSPC, -1, )
WRAP(int, fsync, (int file), (file), ENOSPC, -1, n_syncs++)
WRAP(int, renameat, (int from, const char *old, int to, const char *name), (from, old, to, name), EIO, -1,
     n_syncs_before_rename = n_syncs)

int __real_openat(int folder, const char *path, int flags, ...);
int __wrap_openat(int folder, const char *path, int flags, ...);
int __wrap_openat(int folder, const char *path, int flags, ...)
{
    bool is_nameless = (flags & O_TMPFILE) == O_TMPFILE;
    va_list rest;
    va_start(rest, flags);
    mode_t mode = is_nameless || (flags & O_CREAT) ? va_arg(rest, mode_t) : 0;
    va_end(rest);
    errno = EOPNOTSUPP;
    return (is_nameless && lacks_nameless_files) || fails(EMFILE) ? -1 : __real_openat(folder, path, flags, mode);
}
/* NOLINTEND(bugprone-reserved-identifier) */

typedef struct site {
    nde_scope *s;
    temp_file folder, file;
    nde_array *replacement;
} site;

/* A folder with one file, which holds [1, 2]. On an engine without threads, so that failures come in one order. */
static site set_up(nde_file_format format)
{
    nde_engine *engine = NULL;
    nde_engine_create(&(nde_engine_config){sizeof(nde_engine_config), .synchronous = true}, &engine, NULL, 0);
    site t = {.s = nde_scope_open(engine), .folder = temp_folder()};
    nde_engine_release(engine);
    t.file = path_in(&t.folder, "old", nde_file_format_name(format));
    t.replacement = vector_of(t.s, NDE_INT32, 3, 4, 5);
    ck_assert_int_eq(nde_save(t.s, t.file.path, NULL, (nde_array *[]){vector_of(t.s, NDE_INT32, 1, 2)}, 1, NULL),
                     NDE_OK);
    return t;
}

static void expect_old(const site *t)
{
    expect_vector(t->s, load_first(t->s, t->file.path, false), NDE_INT32, 1, 2);
}

static void expect_new(const site *t)
{
    expect_vector(t->s, load_first(t->s, t->file.path, false), NDE_INT32, 3, 4, 5);
}

static void tear_down(const site *t)
{
    remove_temp_file(&t->file);
    ck_assert_msg(rmdir(t->folder.path) == 0, "something was left in %s", t->folder.path);
    close_scope(t->s);
}

static int lowest_free_descriptor(void)
{
    int descriptor = dup(STDERR_FILENO);
    close(descriptor);
    return descriptor;
}

static void expect_system_failure(const site *t)
{
    nde_status status = nde_scope_status(t->s);
    expect_error(t->s, status == NDE_ERROR_MEMORY ? status : NDE_ERROR_IO, t->file.path);
}

START_TEST(each_failure_of_the_system_leaves_the_old_file)
{
    site t = set_up(NDE_FILE_NPY + _i / 2);
    lacks_nameless_files = _i % 2;
    int free_descriptor = lowest_free_descriptor(), n_full_disks = 0;
    nde_array *old = load_first(t.s, t.file.path, false);
    for (long nth = 1, left = 0; left == 0; nth++) {
        n_syncs = 0;
        calls_until_failure = nth;
        nde_status status = nde_save(t.s, t.file.path, NULL, &t.replacement, 1, NULL);
        left = atomic_exchange(&calls_until_failure, 0);
        if (status == NDE_OK) {
            ck_assert_int_eq(n_syncs_before_rename, 1);
            expect_new(&t);
            nde_save(t.s, t.file.path, NULL, &old, 1, NULL);
        } else {
            n_full_disks += strstr(nde_scope_message(t.s), "No space left on device") != NULL;
            expect_system_failure(&t);
            expect_old(&t);
        }
    }
    lacks_nameless_files = false;
    ck_assert_int_ge(n_full_disks, 2); /* a write, and the sync */
    ck_assert_int_eq(lowest_free_descriptor(), free_descriptor);
    tear_down(&t);
}
END_TEST

START_TEST(each_failure_of_the_system_fails_a_load_cleanly)
{
    site t = set_up(NDE_FILE_NPY + _i / 2);
    int free_descriptor = lowest_free_descriptor(), n_failures = 0;
    for (long nth = 1, left = 0; left == 0; nth++) {
        calls_until_failure = nth;
        nde_array *a = load_first(t.s, t.file.path, _i % 2);
        left = atomic_exchange(&calls_until_failure, 0);
        n_failures += !a;
        if (a)
            expect_vector(t.s, a, NDE_INT32, 1, 2);
        else
            expect_system_failure(&t);
    }
    ck_assert_int_gt(n_failures, 5);
    ck_assert_int_eq(lowest_free_descriptor(), free_descriptor);
    tear_down(&t);
}
END_TEST

START_TEST(each_failure_of_the_system_fails_an_index_cleanly)
{
    site t = set_up(NDE_FILE_SAFETENSORS);
    const temp_file second = path_in(&t.folder, "second", "safetensors"), index = path_in(&t.folder, "index", "json");
    const char *name = "w";
    nde_save(t.s, second.path, &name, &t.replacement, 1, NULL);
    nde_save(t.s, t.file.path, NULL, (nde_array *[]){vector_of(t.s, NDE_INT32, 1, 2)}, 1,
             &(nde_save_options){sizeof(nde_save_options), .metadata_keys = &name, .metadata_values = &name,
                                 .metadata_count = 1});
    FILE *text = fopen(index.path, "w");
    fputs("{\"metadata\": {\"sizes\": [20]}, \"weight_map\": {\"w\": \"second.safetensors\", \"0\": "
          "\"old.safetensors\"}}",
          text);
    fclose(text);
    int free_descriptor = lowest_free_descriptor(), n_failures = 0;
    for (long nth = 1, left = 0; left == 0; nth++) {
        calls_until_failure = nth;
        nde_array *a = load_first(t.s, index.path, _i);
        left = atomic_exchange(&calls_until_failure, 0);
        n_failures += !a;
        if (a || left > 0)
            expect_vector(t.s, a, NDE_INT32, 3, 4, 5);
        else
            expect_error(t.s, nde_scope_status(t.s) == NDE_ERROR_IO ? NDE_ERROR_IO : NDE_ERROR_MEMORY, index.path);
    }
    ck_assert_int_gt(n_failures, 30);
    ck_assert_int_eq(lowest_free_descriptor(), free_descriptor);
    remove_temp_file(&second);
    remove_temp_file(&index);
    tear_down(&t);
}
END_TEST

#define SHAPE_2_BY_2                                                                                                   \
    {                                                                                                                  \
        "shape", "2,", LIST(2, 2)                                                                                      \
    }

/* Each is [[0 7] [0 0]]. */
static const struct {
    const char *format;
    scipy_member members[MOST_SCIPY_MEMBERS];
} scipy_files[] = {
    {"csr", {SHAPE_2_BY_2, {"data", "1,", LIST(7)}, {"indptr", "3,", LIST(0, 1, 1)}, {"indices", "1,", LIST(1)}}},
    {"bsr", {SHAPE_2_BY_2, {"data", "1,1,1", LIST(7)}, {"indptr", "3,", LIST(0, 1, 1)}, {"indices", "1,", LIST(1)}}},
    {"coo", {SHAPE_2_BY_2, {"data", "1,", LIST(7)}, {"coords", "2,1", LIST(0, 1)}}},
    {"dia", {SHAPE_2_BY_2, {"data", "1,2", LIST(9, 7)}, {"offsets", "1,", LIST(1)}}},
};

START_TEST(each_failed_allocation_fails_a_scipy_file_cleanly)
{
    site t = set_up(NDE_FILE_NPY);
    const bytes b = scipy_file(scipy_files[_i].format, scipy_files[_i].members);
    int n_failures = 0;
    for (long nth = 1, left = 0; left == 0; nth++) {
        /* Or what earlier rounds freed would serve in the place of the allocations. */
        nde_scope_reset(t.s);
        nde_empty_cache(t.s);
        calls_until_failure = nth;
        nde_file *file = nde_file_open_memory(t.s, b.at, b.size, NULL);
        nde_array *x = nde_file_load_scipy(t.s, file);
        nde_file_close(file);
        left = atomic_exchange(&calls_until_failure, 0);
        n_failures += !x;
        if (x || left > 0)
            expect_array(t.s, nde_to_dense(t.s, x), NDE_INT32, NUMBERS(0, 7, 0, 0), NDE_SHAPE(2, 2));
        else
            expect_error(t.s, NDE_ERROR_MEMORY, "the buffer");
    }
    ck_assert_int_gt(n_failures, 20);
    tear_down(&t);
}
END_TEST

START_TEST(a_failed_array_leaves_the_old_file)
{
    site t = set_up(NDE_FILE_SAFETENSORS);
    nde_array *arrays[] = {t.replacement, nde_take(t.s, t.replacement, vector_of(t.s, NDE_INT64, 5), 0)};
    nde_save(t.s, t.file.path, (const char *[]){"good", "bad"}, arrays, 2, NULL);
    expect_error(t.s, NDE_ERROR_INDEX, "array 'bad': take: ");
    expect_old(&t);
    tear_down(&t);
}
END_TEST

static nde_status stop(void *signal_number, int64_t done, int64_t total)
{
    (void)done, (void)total;
    if (signal_number)
        raise(*(int *)signal_number);
    return NDE_ERROR_TASK;
}

START_TEST(stopping_leaves_the_old_file)
{
    site t = set_up(_i);
    nde_save(t.s, t.file.path, NULL, &t.replacement, 1,
             &(nde_save_options){sizeof(nde_save_options), .progress = stop});
    expect_error(t.s, NDE_ERROR_TASK, "the progress function stopped it");
    expect_old(&t);
    tear_down(&t);
}
END_TEST

START_TEST(a_kill_leaves_the_old_file)
{
    site t = set_up(NDE_FILE_PARAMS);
    lacks_nameless_files = _i;
    nde_array *large = nde_zeros(t.s, NDE_UINT8, NDE_SHAPE(5 << 20));
    nde_save_options options = {sizeof options, .progress = stop, .progress_context = &(int){SIGKILL}};
    pid_t child = fork();
    if (child == 0)
        _exit(nde_save(t.s, t.file.path, NULL, &large, 1, &options));
    int outcome = 0;
    ck_assert_int_eq(waitpid(child, &outcome, 0), child);
    ck_assert(WIFSIGNALED(outcome) && WTERMSIG(outcome) == SIGKILL);
    expect_old(&t);

    /* It removes the temporary file, if the other had one. */
    nde_save(t.s, t.file.path, NULL, &t.replacement, 1, NULL);
    lacks_nameless_files = false;
    expect_new(&t);
    tear_down(&t);
}
END_TEST

static nde_status save_meanwhile(void *context, int64_t done, int64_t total)
{
    (void)done, (void)total;
    const site *t = context;
    nde_scope *s = nde_scope_open(NULL);
    nde_status status = nde_save(s, t->file.path, NULL, (nde_array *[]){nde_int(s, 9)}, 1, NULL);
    nde_scope_close(s);
    return status;
}

START_TEST(a_save_in_progress_is_not_taken_for_abandoned)
{
    site t = set_up(NDE_FILE_NPY);
    lacks_nameless_files = true;
    nde_save(t.s, t.file.path, NULL, &t.replacement, 1,
             &(nde_save_options){sizeof(nde_save_options), .progress = save_meanwhile, .progress_context = &t});
    lacks_nameless_files = false;
    expect_new(&t);
    tear_down(&t);
}
END_TEST

START_TEST(a_limit_on_file_size_is_an_error_and_not_a_signal)
{
    site t = set_up(NDE_FILE_NPY);
    struct rlimit before;
    getrlimit(RLIMIT_FSIZE, &before);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){130, before.rlim_max});
    nde_save(t.s, t.file.path, NULL, &t.replacement, 1, NULL);
    setrlimit(RLIMIT_FSIZE, &before);
    expect_error(t.s, NDE_ERROR_IO, "File too large");
    expect_old(&t);
    tear_down(&t);
}
END_TEST

START_TEST(links_and_permissions_are_kept)
{
    site t = set_up(NDE_FILE_NPY);
    temp_file link = path_in(&t.folder, "link", "npy");
    ck_assert(symlink("old.npy", link.path) == 0 && chmod(t.file.path, 0640) == 0);

    nde_save(t.s, link.path, NULL, &t.replacement, 1, NULL);

    struct stat facts;
    ck_assert(lstat(link.path, &facts) == 0 && S_ISLNK(facts.st_mode));
    ck_assert(stat(t.file.path, &facts) == 0 && (facts.st_mode & 0777) == 0640);
    expect_new(&t);
    remove_temp_file(&link);
    tear_down(&t);
}
END_TEST

START_TEST(only_a_regular_file_is_replaced)
{
    site t = set_up(NDE_FILE_NPY);
    temp_file odd = path_in(&t.folder, "odd", "npy"), lost = path_in(&t.folder, "missing/x", "npy");
    const char *const causes[] = {"it is a directory", "not a regular file", "Too many levels of symbolic links"};
    ck_assert_int_eq(_i == 0   ? mkdir(odd.path, 0700)
                     : _i == 1 ? mkfifo(odd.path, 0600)
                               : symlink("odd.npy", odd.path),
                     0);

    nde_save(t.s, odd.path, NULL, &t.replacement, 1, NULL);
    expect_error(t.s, NDE_ERROR_IO, causes[_i]);
    nde_save(t.s, lost.path, NULL, &t.replacement, 1, NULL);
    expect_error(t.s, NDE_ERROR_IO, "missing/x.npy: cannot create it: No such file");
    remove_temp_file(&odd);
    tear_down(&t);
}
END_TEST

START_TEST(a_graph_survives_each_failure_to_save_or_load_it)
{
    site t = set_up(NDE_FILE_SAFETENSORS);
    nde_array *sparse = nde_constant(t.s, "\xff", nde_to_sparse(t.s, t.replacement));
    nde_array *y = nde_sum(t.s, nde_multiply(t.s, sparse, t.replacement), NDE_AXES(0), false);
    nde_graph *graph = nde_graph_create(t.s, &y, 1), *again = NULL;
    long nth = 1;
    for (long left = 0; left == 0; nth++) {
        calls_until_failure = nth;
        nde_graph_save(t.s, t.file.path, graph, NULL);
        again = nde_graph_load(t.s, t.file.path, NULL);
        left = atomic_exchange(&calls_until_failure, 0);
        if (!again)
            expect_system_failure(&t);
    }
    ck_assert_int_gt(nth, 30);
    nde_graph_run(t.s, again, NULL, NULL, 0, &y, 1);
    expect_scalar(t.s, y, NDE_INT64, 50);
    tear_down(&t);
}
END_TEST

void add_tests(TCase *tc)
{
    tcase_add_test(tc, a_graph_survives_each_failure_to_save_or_load_it);
    tcase_add_loop_test(tc, each_failure_of_the_system_leaves_the_old_file, 0, 8);
    tcase_add_loop_test(tc, each_failure_of_the_system_fails_a_load_cleanly, 0, 8);
    tcase_add_loop_test(tc, each_failure_of_the_system_fails_an_index_cleanly, 0, 2);
    tcase_add_loop_test(tc, each_failed_allocation_fails_a_scipy_file_cleanly, 0, COUNT(scipy_files));
    tcase_add_test(tc, a_failed_array_leaves_the_old_file);
    tcase_add_loop_test(tc, stopping_leaves_the_old_file, NDE_FILE_NPY, NDE_FILE_PARAMS + 1);
    tcase_add_loop_test(tc, a_kill_leaves_the_old_file, 0, 2);
    tcase_add_test(tc, a_save_in_progress_is_not_taken_for_abandoned);
    tcase_add_test(tc, a_limit_on_file_size_is_an_error_and_not_a_signal);
    tcase_add_test(tc, links_and_permissions_are_kept);
    tcase_add_loop_test(tc, only_a_regular_file_is_replaced, 0, 3);
}
