#include "cuda/jit/helpers.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

__asm__(".pushsection .rodata\n"
        ".globl nde_helper_program, nde_helper_program_end\n.hidden nde_helper_program, nde_helper_program_end\n"
        "nde_helper_program: .incbin \"" NDE_EMBEDDED "/nde-nvrtc\"\nnde_helper_program_end:\n.popsection");
extern const char nde_helper_program[] __attribute__((visibility("hidden")));
extern const char nde_helper_program_end[] __attribute__((visibility("hidden")));

/* A host that has closed a standard stream may still write to its number. */
static int above_standard_streams(int file)
{
    if (file < 0 || file > STDERR_FILENO)
        return file;
    const int moved = fcntl(file, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    close(file);
    return moved;
}

/* A file in memory, since a program that links us statically has nothing of ours on disk. */
static int open_program(void)
{
    const ssize_t size = nde_helper_program_end - nde_helper_program;
    const int file = above_standard_streams(memfd_create("nde-nvrtc", MFD_CLOEXEC));
    if (file < 0 || write(file, nde_helper_program, (size_t)size) == size)
        return file;
    close(file);
    return -1;
}

/* In a session of its own and with signals blocked, since those that reach it are meant for the host. Returns 0 or an
 * errno. */
static int spawn(int program, int socket, const char *library)
{
    char path[32];
    (void)snprintf(path, sizeof path, "/proc/self/fd/%d", program);
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t all;
    sigfillset(&all);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK);
    posix_spawn_file_actions_init(&actions);
    pid_t child;
    int trouble = posix_spawn_file_actions_adddup2(&actions, socket, STDIN_FILENO);
    if (!trouble)
        trouble =
            posix_spawn(&child, path, &actions, &attributes, (char *[]){"nde-nvrtc", (char *)library, NULL}, environ);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    /* It forks and ends at once. */
    while (!trouble && waitpid(child, NULL, 0) < 0 && errno == EINTR)
        continue;
    return trouble;
}

int nde_start_helper(const char *library, nde_greeting *greeting, nde_error *error)
{
    int ends[2] = {-1, -1};
    const int program = open_program();
    const bool has_ends = program >= 0 && socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0;
    const int socket = above_standard_streams(ends[0]);
    const int trouble = has_ends && socket >= 0 ? spawn(program, ends[1], library) : errno;
    if (program >= 0)
        close(program);
    if (has_ends)
        close(ends[1]);
    if (!trouble && nde_receive_all(socket, greeting, sizeof *greeting))
        return socket;
    if (socket >= 0)
        close(socket);
    nde_error_set(error, trouble == ENOMEM ? NDE_ERROR_MEMORY : NDE_ERROR_DEVICE,
                  "the helper process for NVRTC could not be started: %s",
                  trouble ? strerror(trouble) : "it ended as it loaded");
    return -1;
}
