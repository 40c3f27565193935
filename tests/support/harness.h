/* Each tests/<folder>/test_<topic>.c is one program: it defines add_tests, and the harness runs it. */
#ifndef TESTS_HARNESS_H
#define TESTS_HARNESS_H

#include <check.h>
#include <ndengine/ndengine.h>

#define COUNT(items) ((int)(sizeof(items) / sizeof((items)[0])))

void add_tests(TCase *tc);

/* The device under test: the CPU, or CUDA if NDE_TEST_DEVICE=cuda. */
nde_device_type test_device(void);

/* A scope on that device, for `engine` or the default one. */
nde_scope *open_scope(nde_engine *engine);

/* The same on an engine of its own, which ends with the scope's arrays. */
nde_scope *open_scope_with(const nde_engine_config *config);

/* Closes the scope, which must hold no error. */
#define close_scope(s)                                                                                                 \
    do {                                                                                                               \
        ck_assert_msg(nde_scope_status(s) == NDE_OK, "%s", nde_scope_message(s));                                      \
        nde_scope_close(s);                                                                                            \
    } while (0)

/* The scope must hold `status`, with `text` in its message. Clears the error. */
#define expect_error(s, status, text) expect_error_at(__FILE__, __LINE__, s, status, text)
void expect_error_at(const char *file, int line, nde_scope *s, nde_status status, const char *text);

/* Whether a file that matches the pattern calls an operator, or passes it on, as nde_NAME or "NAME". */
bool some_source_calls(const char *pattern, const char *name);

/* The same for tests/ops/<family>/test_NAME.c and the programs of nn/, quantized/ and fft/, which check values and
 * gradients in place of rows in the shared tables. */
bool has_own_tests(const char *name);

#endif
