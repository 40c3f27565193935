#include "support/harness.h"

#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { TIMEOUT_SECONDS = 120 };

nde_device_type test_device(void)
{
    const char *name = getenv("NDE_TEST_DEVICE");
    return name && strcmp(name, "cuda") == 0 ? NDE_CUDA : NDE_CPU;
}

nde_scope *open_scope(nde_engine *engine)
{
    nde_scope *s = nde_scope_open(engine);
    ck_assert_msg(nde_scope_set_device(s, test_device(), 0) == NDE_OK, "%s", nde_scope_message(s));
    return s;
}

nde_scope *open_scope_with(const nde_engine_config *config)
{
    nde_engine *engine = NULL;
    char message[256] = "";
    ck_assert_msg(nde_engine_create(config, &engine, message, sizeof message) == NDE_OK, "%s", message);
    nde_scope *s = open_scope(engine);
    nde_engine_release(engine);
    return s;
}

void expect_error_at(const char *file, int line, nde_scope *s, nde_status status, const char *text)
{
    ck_assert_msg(nde_scope_status(s) == status && strstr(nde_scope_message(s), text),
                  "%s:%d: wanted status %d with \"%s\", got %d: \"%s\"", file, line, (int)status, text,
                  (int)nde_scope_status(s), nde_scope_message(s));
    nde_scope_clear_error(s);
}

int main(int argc, char **argv)
{
    const char *name = argc > 0 ? argv[0] : "tests";
    Suite *suite = suite_create(name);
    TCase *tc = tcase_create("all");
    tcase_set_timeout(tc, TIMEOUT_SECONDS);
    add_tests(tc);
    suite_add_tcase(suite, tc);

    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_ENV);
    int failed = srunner_ntests_failed(runner);
    srunner_free(runner);
    return failed == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

bool some_source_calls(const char *pattern, const char *name)
{
    char typed[128], passed[128], quoted[128], line[512];
    snprintf(typed, sizeof typed, "nde_%s(", name);
    snprintf(passed, sizeof passed, "nde_%s,", name);
    snprintf(quoted, sizeof quoted, "\"%s\"", name);
    glob_t sources = {0};
    glob(pattern, 0, NULL, &sources);
    bool found = false;
    for (size_t i = 0; i < sources.gl_pathc && !found; i++) {
        FILE *file = fopen(sources.gl_pathv[i], "r");
        while (file && !found && fgets(line, sizeof line, file))
            found = strstr(line, typed) || strstr(line, passed) || strstr(line, quoted);
        if (file)
            fclose(file);
    }
    globfree(&sources);
    return found;
}

bool has_own_tests(const char *name)
{
    char own[128];
    snprintf(own, sizeof own, "tests/ops/*/test_%s.c", name);
    return some_source_calls(own, name) || (strstr(name, "ft") && some_source_calls("tests/ops/fft/test_*.c", name)) ||
           some_source_calls("tests/ops/nn/test_*.c", name) || some_source_calls("tests/ops/solvers/test_*.c", name) ||
           some_source_calls("tests/ops/quantized/test_*.c", name) ||
           ((strstr(name, "_complex") || strstr(name, "view_as_")) &&
            some_source_calls("tests/ops/complex/test_*.c", name));
}
