/* Runs the nde command as a user does, in a folder that each test fills. */
#ifndef TESTS_RUNNING_NDE_H
#define TESTS_RUNNING_NDE_H

#include "io/file_bytes.h"

#include <limits.h>
#include <sys/wait.h>
#include <unistd.h>

static temp_file folder;

/* In the folder, with both of its streams caught. */
static inline void expect_run(const char *arguments, int status, const char *want, bool is_whole)
{
    char program[PATH_MAX], command[2 * PATH_MAX], output[4000];
    ck_assert_ptr_nonnull(realpath(BUILD_DIR "/nde", program));
    snprintf(command, sizeof command, "cd '%s' && LC_ALL=C '%s' 2>&1 %s", folder.path, program, arguments);
    FILE *stream = popen(command, "r");
    ck_assert_ptr_nonnull(stream);
    output[fread(output, 1, sizeof output - 1, stream)] = '\0';
    int outcome = pclose(stream);
    ck_assert_msg(WIFEXITED(outcome) && WEXITSTATUS(outcome) == status, "nde %s: %d: %s", arguments, outcome, output);
    ck_assert_msg(is_whole ? strcmp(output, want) == 0 : strstr(output, want) != NULL, "nde %s:\n%s", arguments,
                  output);
}

static inline void remove_folder(void)
{
    char command[300];
    snprintf(command, sizeof command, "rm -r '%s'", folder.path);
    ck_assert_int_eq(system(command), 0);
}

#endif
