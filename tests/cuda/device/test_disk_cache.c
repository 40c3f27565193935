/* The kernels on disk. CUDA starts only in children here, so that each finds nothing in memory. */
#include "cuda/jit/compiler.h"
#include "cuda/support/child.h"
#include "support/harness.h"
#include "support/ramp.h"

#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define FOLDER_PATTERN BUILD_DIR "/tests/cuda/cache-XXXXXX"
#define COMPILED "compiled a kernel\n"

static char folder[sizeof FOLDER_PATTERN];

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's names */
__typeof__(nde_compile) __real_nde_compile, __wrap_nde_compile;

bool __wrap_nde_compile(nde_compiler *compiler, nde_cubin *cubin, const char *source, nde_error *error)
{
    fputs(COMPILED, stderr);
    return __real_nde_compile(compiler, cubin, source, error);
}
/* NOLINTEND(bugprone-reserved-identifier) */

static bool run_one_kernel(void)
{
    nde_scope *s = nde_scope_open(NULL);
    nde_scope_set_device(s, NDE_CUDA, 0);
    bool right = is_ramp(s, plus(s, ramp(s, 0, 1, 5), 2), 2, 1);
    fputs(nde_scope_message(s), stderr);
    return right;
}

static bool a_new_process_compiles(void)
{
    child_outcome child = run_in_child(run_one_kernel);
    ck_assert_msg(child.succeeded, "signal %d: %s", child.signal, child.errors);
    return strstr(child.errors, COMPILED);
}

/* Gives the path of the first. */
static size_t count_files(char first[PATH_MAX])
{
    glob_t found = {0};
    snprintf(first, PATH_MAX, "%s/*", folder);
    size_t count = glob(first, 0, NULL, &found) == 0 ? found.gl_pathc : 0;
    if (count)
        snprintf(first, PATH_MAX, "%s", found.gl_pathv[0]);
    globfree(&found);
    return count;
}

static void make_folder(void)
{
    memcpy(folder, FOLDER_PATTERN, sizeof folder);
    ck_assert_ptr_nonnull(mkdtemp(folder));
    setenv("NDE_CACHE_DIR", folder, 1);
}

static void remove_folder(void)
{
    char path[PATH_MAX];
    while (count_files(path))
        ck_assert_int_eq(remove(path), 0);
    ck_assert_int_eq(rmdir(folder), 0);
}

START_TEST(a_second_process_compiles_nothing)
{
    ck_assert(a_new_process_compiles());
    ck_assert(!a_new_process_compiles());
}
END_TEST

enum { FLIPPED_BYTE, CUT_SHORT, EMPTIED, N_DAMAGES };

static void damage(const char *path, int how)
{
    int file = open(path, O_RDWR);
    off_t middle = lseek(file, 0, SEEK_END) / 2;
    unsigned char byte = 0;
    ck_assert_int_eq(pread(file, &byte, 1, middle), 1);
    byte ^= 1;
    ck_assert(how == FLIPPED_BYTE ? pwrite(file, &byte, 1, middle) == 1
                                  : ftruncate(file, how == CUT_SHORT ? middle : 0) == 0);
    close(file);
}

START_TEST(a_damaged_file_is_replaced)
{
    char path[PATH_MAX];
    ck_assert(a_new_process_compiles());
    ck_assert_uint_eq(count_files(path), 1);
    damage(path, _i);
    ck_assert(a_new_process_compiles());
    ck_assert(!a_new_process_compiles());
}
END_TEST

/* Permissions would not stop root, so these two put something in the way. */
START_TEST(a_file_that_cannot_be_written_leaves_no_draft)
{
    char path[PATH_MAX];
    ck_assert(a_new_process_compiles());
    ck_assert(count_files(path) == 1 && unlink(path) == 0 && mkdir(path, S_IRWXU) == 0);
    ck_assert(a_new_process_compiles());
    ck_assert_uint_eq(count_files(path), 1);
}
END_TEST

static const char *const unusable_folders[] = {"/dev/null/kernels", "off"};

START_TEST(without_a_folder_every_process_compiles)
{
    setenv("NDE_CACHE_DIR", unusable_folders[_i], 1);
    ck_assert(a_new_process_compiles());
    ck_assert(a_new_process_compiles());
}
END_TEST

void add_tests(TCase *tc)
{
    tcase_add_checked_fixture(tc, make_folder, remove_folder);
    tcase_add_test(tc, a_second_process_compiles_nothing);
    tcase_add_loop_test(tc, a_damaged_file_is_replaced, 0, N_DAMAGES);
    tcase_add_test(tc, a_file_that_cannot_be_written_leaves_no_draft);
    tcase_add_loop_test(tc, without_a_folder_every_process_compiles, 0, COUNT(unusable_folders));
}
