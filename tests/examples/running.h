/* Runs an example as a user would, on the device under test. */
#ifndef TESTS_EXAMPLES_RUNNING_H
#define TESTS_EXAMPLES_RUNNING_H

#include "support/harness.h"

#include <ftw.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MAX_ARGUMENTS = 12 };

#define ARGUMENTS(...) ((const char *[MAX_ARGUMENTS]){__VA_ARGS__})

typedef struct outcome {
    int status;
    char output[1 << 15], errors[1 << 12];
} outcome;

static inline void read_and_close(FILE *stream, char *text, size_t capacity)
{
    rewind(stream);
    text[fread(text, 1, capacity - 1, stream)] = '\0';
    fclose(stream);
}

/* Unused arguments are NULL. */
static inline outcome run_example(const char *name, const char *const arguments[MAX_ARGUMENTS], const char *input)
{
    char program[256];
    snprintf(program, sizeof program, "%s/examples/%s", BUILD_DIR, name);
    const char *argv[MAX_ARGUMENTS + 4] = {program};
    int argc = 1;
    if (test_device() == NDE_CUDA) {
        argv[argc++] = "--device";
        argv[argc++] = "cuda";
    }
    memcpy(argv + argc, arguments, MAX_ARGUMENTS * sizeof *argv);

    FILE *streams[3] = {tmpfile(), tmpfile(), tmpfile()};
    ck_assert(streams[0] && streams[1] && streams[2]);
    fputs(input, streams[STDIN_FILENO]);
    rewind(streams[STDIN_FILENO]);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    for (int i = 0; i < COUNT(streams); i++)
        posix_spawn_file_actions_adddup2(&actions, fileno(streams[i]), i);
    pid_t child = 0;
    int wait_status = 0;
    ck_assert_int_eq(posix_spawn(&child, argv[0], &actions, NULL, (char *const *)argv, environ), 0);
    posix_spawn_file_actions_destroy(&actions);
    ck_assert_int_eq(waitpid(child, &wait_status, 0), child);

    outcome result = {.status = WIFEXITED(wait_status) ? WEXITSTATUS(wait_status) : -1};
    fclose(streams[STDIN_FILENO]);
    read_and_close(streams[STDOUT_FILENO], result.output, sizeof result.output);
    read_and_close(streams[STDERR_FILENO], result.errors, sizeof result.errors);
    return result;
}

static inline void expect_success(const outcome *result)
{
    ck_assert_msg(result->status == 0 && !*result->errors, "status %d: %.2000s", result->status, result->errors);
}

static inline void expect_failure(const outcome *result, int status, const char *text)
{
    ck_assert_msg(result->status == status && strstr(result->errors, text), "wanted %d and \"%s\", got %d: %.2000s",
                  status, text, result->status, result->errors);
}

/* Returns what follows the text. */
static inline const char *expect_output(const outcome *result, const char *text)
{
    const char *found = strstr(result->output, text);
    ck_assert_msg(found != NULL, "no \"%s\" in: %.2000s", text, result->output);
    return found + strlen(text);
}

typedef struct path {
    char text[512];
} path;

static inline path temp_folder(void)
{
    path folder;
    const char *base = getenv("TMPDIR");
    snprintf(folder.text, sizeof folder.text, "%s/ndengine-test-XXXXXX", base && *base ? base : "/tmp");
    ck_assert_ptr_nonnull(mkdtemp(folder.text));
    return folder;
}

static inline path path_in(const path *folder, const char *name)
{
    path file;
    ck_assert_int_lt(snprintf(file.text, sizeof file.text, "%s/%s", folder->text, name), sizeof file.text);
    return file;
}

static inline int remove_entry(const char *name, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    return remove(name);
}

static inline void remove_folder(const path *folder)
{
    ck_assert_int_eq(nftw(folder->text, remove_entry, 4, FTW_DEPTH | FTW_PHYS), 0);
}

#endif
