/* What the tests of life inside a host's process share. Their work is on the CPU unless they say otherwise. */
#ifndef TESTS_ENGINE_HOST_H
#define TESTS_ENGINE_HOST_H

#include "support/engines.h"
#include "support/gate.h"
#include "support/harness.h"
#include "support/ramp.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* Check's assertions do not reach the parent from a child. */
#define REQUIRE(condition)                                                                                             \
    ((condition) ? (void)0 : (dprintf(STDERR_FILENO, "%s:%d: %s\n", __FILE__, __LINE__, #condition), _exit(1)))

/* A child that hangs is ended. */
static inline pid_t fork_with_alarm(void)
{
    pid_t child = fork();
    if (child == 0) {
        signal(SIGALRM, SIG_DFL);
        alarm(100);
    }
    return child;
}

static inline int status_of(pid_t child)
{
    int status = -1;
    return child > 0 && waitpid(child, &status, 0) == child ? status : -1;
}

static inline nde_scope *open_cpu_scope(const nde_engine_config *config)
{
    nde_engine *engine = NULL;
    nde_engine_create(config, &engine, NULL, 0);
    nde_scope *s = engine ? nde_scope_open(engine) : NULL;
    nde_engine_release(engine);
    return s;
}

static inline bool fails_with(nde_scope *s, nde_status status, const char *text)
{
    bool does = nde_scope_status(s) == status && strstr(nde_scope_message(s), text);
    nde_scope_clear_error(s);
    return does;
}

/* Whether every element of a float32 array is `value`. */
static inline bool is_all(nde_scope *s, nde_array *a, float value)
{
    float least = 0, most = 0;
    nde_read(s, nde_min(s, a, NDE_ALL_AXES, false), &least, 1, NDE_FLOAT32);
    return nde_read(s, nde_max(s, a, NDE_ALL_AXES, false), &most, 1, NDE_FLOAT32) == NDE_OK && least == value &&
           most == value;
}

/* A line of /proc/self/task/ID/status, after its key. */
static inline bool thread_status(long id, const char *key, char *value, size_t capacity)
{
    char line[256];
    snprintf(line, sizeof line, "/proc/self/task/%ld/status", id);
    FILE *file = fopen(line, "r");
    bool found = false;
    while (file && !found && fgets(line, sizeof line, file))
        found = strncmp(line, key, strlen(key)) == 0;
    if (found)
        snprintf(value, capacity, "%s", line + strlen(key) + 1);
    if (file)
        fclose(file);
    return found;
}

/* Up to `capacity` ids of the threads whose name begins so. */
static inline int find_threads(const char *prefix, long *ids, int capacity)
{
    int count = 0;
    DIR *tasks = opendir("/proc/self/task");
    for (const struct dirent *entry; tasks && count < capacity && (entry = readdir(tasks));) {
        char name[256];
        ids[count] = strtol(entry->d_name, NULL, 10);
        count += thread_status(ids[count], "Name:", name, sizeof name) && strncmp(name, prefix, strlen(prefix)) == 0;
    }
    if (tasks)
        closedir(tasks);
    return count;
}

static inline void await_sleep_of_other_threads(void)
{
    enum { MOST = 256, LOOKS = 3 };
    long ids[MOST];
    for (int quiet = 0; quiet < LOOKS; usleep(500)) {
        quiet++;
        for (int i = find_threads("", ids, MOST) - 1; i >= 0; i--)
            if (ids[i] != current_thread_id() && strchr("RD", thread_state(ids[i]) ? thread_state(ids[i]) : 'S'))
                quiet = 0;
    }
}

#endif
