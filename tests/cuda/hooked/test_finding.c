/* Where CUDA's libraries are found, which NVRTC is chosen, and what happens when it fails. */
#include "base/alloc.h"
#include "cuda/driver/candidates.h"
#include "cuda/jit/compiler.h"
#include "cuda/support/hooks.h"
#include "support/engines.h"
#include "support/harness.h"
#include "support/ramp.h"

#include <dlfcn.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* A pattern would read its brackets otherwise. */
static char root[] = "/tmp/nde [cuda]-XXXXXX";
static const char *stand_in;

static void make_root(void)
{
    stand_in = getenv("NDE_CUDA_DRIVER");
    ck_assert(stand_in && mkdtemp(root));
}

static int remove_entry(const char *path, const struct stat *facts, int type, struct FTW *place)
{
    (void)facts, (void)type, (void)place;
    return remove(path);
}

static void remove_root(void)
{
    ck_assert_int_eq(nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS), 0);
}

/* Makes the folders above it. The text lasts until the next call. */
static const char *below_root(const char *name)
{
    static char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", root, name);
    for (char *slash = path + strlen(root); (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(path, S_IRWXU);
        *slash = '/';
    }
    return path;
}

static const char *write_file(const char *name, const char *text)
{
    const char *path = below_root(name);
    FILE *file = fopen(path, "w");
    ck_assert(file && fputs(text, file) >= 0 && fclose(file) == 0 && chmod(path, S_IRWXU) == 0);
    return path;
}

static void expect_found(const char *file)
{
    nde_error error;
    nde_candidates found;
    const char *path = write_file(file, "");
    ck_assert(nde_find_candidates(&found, "NDE_UNSET", "libsought", 13, 12, &error));
    int n_files = 0;
    for (int i = 0; i < found.count; i++)
        if (strchr(nde_candidate_path(&found, i), '/') && ++n_files)
            ck_assert_str_eq(nde_candidate_path(&found, i), path);
    ck_assert_msg(n_files == 1, "%s was found %d times", file, n_files);
    nde_free(found.paths.data);
}

static const struct {
    const char *variable, *value, *file;
} places[] = {
    {"CUDA_HOME", "cuda", "cuda/lib64/libsought.so.13"},
    {"CUDA_PATH", "cuda", "cuda/lib/libsought.so.12"},
    {"CONDA_PREFIX", "conda", "conda/lib/libsought.so.12"},
    {"CONDA_PREFIX", "conda", "conda/lib/python3.12/site-packages/nvidia/cuda_nvrtc/lib/libsought.so.12"},
    {"VIRTUAL_ENV", "venv", "venv/lib/python3.11/site-packages/nvidia/cu13/lib/libsought.so.13"},
    {"PATH", "env/bin", "env/lib/python3.13t/site-packages/nvidia/cublas/lib/libsought.so.12"},
    {"PATH", "env/bin", "env/lib/python3.10/dist-packages/nvidia/cu13/lib/libsought.so.13"},
    {"HOME", "home", "home/.local/lib/python3.11/site-packages/nvidia/cu13/lib/libsought.so.13"},
};

START_TEST(a_library_is_found_where_people_have_it)
{
    write_file("env/bin/python3", "");
    setenv(places[_i].variable, below_root(places[_i].value), 1);
    expect_found(places[_i].file);
}
END_TEST

START_TEST(wheels_are_found_beside_any_loaded_package)
{
    const char *module = below_root("site-packages/torch/_C.so");
    ck_assert(symlink(stand_in, module) == 0 && dlopen(module, RTLD_NOW));
    expect_found("site-packages/nvidia/cu13/lib/libsought.so.13");
}
END_TEST

static const char *install_nvrtc(const char *name, const char *profile)
{
    char beside[PATH_MAX];
    snprintf(beside, sizeof beside, "%s.profile", name);
    write_file(beside, profile);
    ck_assert_int_eq(symlink(stand_in, below_root(name)), 0);
    return below_root(name);
}

/* With no architecture, it is refused with that text. */
static const struct {
    const char *profile;
    int gpu, driver, architecture;
    const char *text;
} choices[] = {
    {"13 0 75 120", 90, 13000, 90, "knows this GPU"},
    {"12 9 50 120", 90, 12020, 90, "knows this GPU"},
    {"12 4 50 90", 120, 13000, 90, "the driver can translate its PTX"},
    {"13 0 75 120", 90, 12080, 0, "is too new for the driver); install version 12.9"},
    {"13 0 75 120", 70, 13000, 0, "no longer knows this GPU); install version 12.9"},
    {"12 9 50 90", 120, 12080, 0, "its PTX is too new for the driver"},
    {"12 0 50 90", 90, 13000, 0, "is older than 12.1); install version 13"},
};

START_TEST(nvrtc_must_know_the_gpu_and_suit_the_driver)
{
    nde_error error;
    nde_compiler compiler;
    nde_text log = {0};
    setenv("NDE_CUDA_NVRTC", install_nvrtc("libnvrtc.so", choices[_i].profile), 1);
    const bool opened = nde_compiler_open(&compiler, choices[_i].gpu, choices[_i].driver, &log, &error);
    const char *said = opened ? log.data : error.message;
    ck_assert_int_eq(opened ? compiler.architecture : 0, choices[_i].architecture);
    ck_assert_msg(strstr(said, choices[_i].text), "%s", said);
    nde_compiler_close(&compiler);
    nde_free(log.data);
}
END_TEST

/* The toolkit's own NVRTC may come first, and 13 does not know Pascal. */
START_TEST(a_broken_or_unsuitable_nvrtc_is_passed_over)
{
    nde_error error;
    nde_compiler compiler;
    unsetenv("NDE_CUDA_NVRTC");
    setenv("CUDA_HOME", below_root("cuda"), 1);
    setenv("CONDA_PREFIX", below_root("conda"), 1);
    write_file("cuda/lib64/libnvrtc.so.12", "no library");
    install_nvrtc("conda/lib/libnvrtc.so.12", "12 6 50 90");
    ck_assert_msg(nde_compiler_open(&compiler, 60, 13000, NULL, &error), "%s", error.message);
    ck_assert(compiler.version / 1000 == 12 && compiler.architecture == 60 && !compiler.makes_ptx);
    nde_compiler_close(&compiler);
}
END_TEST

START_TEST(an_old_nvrtc_runs_through_ptx_and_the_report_says_so)
{
    char report[4096];
    setenv("NDE_CACHE_DIR", "off", 1);
    setenv("NDE_CUDA_NVRTC", install_nvrtc("libnvrtc.so", "12 4 50 86"), 1);
    nde_scope *s = open_scope(NULL);
    expect_ramp(s, plus(s, ramp(s, 0, 1, SMALL), 2), 2, 1);
    ck_assert_int_gt(nde_describe_devices(s, report, sizeof report), 0);
    static const char *const lines[] = {"driver: for CUDA 13.0",
                                        "cuda:1: Stand-in GPU 1, sm_90, 2048 MiB",
                                        "NVRTC 12.4 at /tmp/nde [cuda]",
                                        "kernels: PTX for sm_86",
                                        "(NDE_CUDA_CUBLAS)",
                                        "kernel cache: off"};
    for (int i = 0; i < COUNT(lines); i++)
        ck_assert_msg(strstr(report, lines[i]), "%s", report);
    close_scope(s);
}
END_TEST

static const struct {
    const char *plan;
    nde_status status;
    const char *text;
} failures[] = {{"6", NDE_ERROR_DEVICE, "NVRTC_ERROR_COMPILATION"},
                {"1", NDE_ERROR_MEMORY, "NVRTC could not compile"},
                {"crash", NDE_ERROR_DEVICE, "NVRTC crashed"}};

START_TEST(a_failed_compilation_keeps_the_old_contents_and_the_next_succeeds)
{
    const char *link = below_root("failure");
    setenv("NDE_CACHE_DIR", "off", 1);
    setenv("NDE_STANDIN_NVRTC_FAILURE", link, 1);
    ck_assert_int_eq(symlink(failures[_i].plan, link), 0);
    nde_scope *s = open_scope(NULL);
    nde_array *x = ramp(s, 0, 1, SMALL), *target = ramp(s, 50, 1, SMALL);
    nde_assign(s, target, plus(s, x, 1));
    nde_wait(s, target);
    expect_error(s, failures[_i].status, failures[_i].text);

    ck_assert_int_eq(unlink(link), 0);
    nde_clear_failure(s, target);
    expect_ramp(s, target, 50, 1);
    nde_assign(s, target, plus(s, x, 1));
    expect_ramp(s, target, 1, 1);
    close_scope(s);
}
END_TEST

void add_tests(TCase *tc)
{
    give_each_test_a_process();
    tcase_add_checked_fixture(tc, make_root, remove_root);
    tcase_add_loop_test(tc, a_library_is_found_where_people_have_it, 0, COUNT(places));
    tcase_add_test(tc, wheels_are_found_beside_any_loaded_package);
    tcase_add_loop_test(tc, nvrtc_must_know_the_gpu_and_suit_the_driver, 0, COUNT(choices));
    tcase_add_test(tc, a_broken_or_unsuitable_nvrtc_is_passed_over);
    tcase_add_test(tc, an_old_nvrtc_runs_through_ptx_and_the_report_says_so);
    tcase_add_loop_test(tc, a_failed_compilation_keeps_the_old_contents_and_the_next_succeeds, 0, COUNT(failures));
}
