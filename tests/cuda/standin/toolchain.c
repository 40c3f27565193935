/* Runs g++ and the dynamic loader, through temporary files. */
#include "toolchain.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <inttypes.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

__asm__(".pushsection .rodata\n"
        ".globl prelude\n"
        ".hidden prelude\n"
        "prelude:\n"
        ".incbin \"tests/cuda/standin/prelude.hpp\"\n"
        ".byte 0\n"
        ".popsection");

// clang-format off
static const char *const fixed_arguments[] = {
    /* The language is NVRTC's. Unlike nvcc, g++ would otherwise accept arrays of variable length. */
    "g++", "-std=c++17", "-nostdinc", "-ffp-contract=off", "-fsigned-char", "-fno-exceptions", "-fno-rtti",
    "-Werror=vla", "-Werror=return-type",
    /* -Og takes little longer than -O0, and its code is several times faster. */
    "-Og", "-pipe", "-fno-math-errno", "-fno-asynchronous-unwind-tables", "-fno-stack-protector",
    /* See kernel_memory.c. */
    "-fsanitize=thread", "--param=tsan-instrument-func-entry-exit=0",
    /* Without unique symbols, each module has its own shared memory and can be unloaded. */
    "-fPIC", "-fno-plt", "-fvisibility=hidden", "-fno-gnu-unique", "-fno-threadsafe-statics",
};
// clang-format on

enum { MOST_ARGUMENTS = 128 };

#define OPENING "standin-opening.hpp"

static __attribute__((format(printf, 1, 2))) char *format_text(const char *format, ...)
{
    char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (length < 0)
        fault("internal error", "no host memory");
    return text;
}

static void require(bool succeeded, const char *action, const char *path)
{
    if (!succeeded)
        fault("internal error", "cannot %s %s: %s", action, path, strerror(errno));
}

/* Numbered too, because the loader takes a path that it has seen before for the same library. */
static char *make_folder_in(const char *parent)
{
    static atomic_uint serial;
    char *path = format_text("%s/nde-standin-%u-XXXXXX", parent, serial++);
    require(mkdtemp(path), "create", path);
    return path;
}

static char *make_folder(void)
{
    const char *parent = getenv("TMPDIR");
    return make_folder_in(parent && parent[0] ? parent : "/tmp");
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *position)
{
    (void)status;
    (void)type;
    (void)position;
    return remove(path);
}

static void remove_folder(char *path)
{
    require(nftw(path, remove_entry, 8, FTW_DEPTH | FTW_PHYS) == 0, "remove", path);
    free(path);
}

/* Creates the folders in `name` too. */
static FILE *create_file(const char *folder, const char *name)
{
    char *path = format_text("%s/%s", folder, name);
    for (char *slash = path + strlen(folder); (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        require(mkdir(path, 0700) == 0 || errno == EEXIST, "create", path);
        *slash = '/';
    }
    FILE *file = fopen(path, "we");
    require(file, "create", path);
    free(path);
    return file;
}

static void close_file(FILE *file, const char *folder)
{
    bool written = !ferror(file);
    require(fclose(file) == 0 && written, "write into", folder);
}

static void write_file(const char *folder, const char *name, const void *bytes, size_t size)
{
    FILE *file = create_file(folder, name);
    fwrite(bytes, 1, size, file);
    close_file(file, folder);
}

static buffer read_file(const char *path)
{
    struct stat status;
    FILE *file = fopen(path, "re");
    require(file && fstat(fileno(file), &status) == 0, "open", path);
    buffer content = {allocate((size_t)status.st_size + 1), (size_t)status.st_size};
    require(fread(content.bytes, 1, content.size, file) == content.size, "read", path);
    fclose(file);
    return content;
}

/* The environment is bare, so that a preloaded sanitizer or an include path does not reach the compiler. */
static bool run_compiler(const compilation *c, const char *const *own_arguments, const char *folder,
                         const char *log_path)
{
    const char *arguments[MOST_ARGUMENTS];
    const char **end = mempcpy(arguments, fixed_arguments, sizeof fixed_arguments);
    if (c->macro_option_count > MOST_ARGUMENTS / 2)
        fault("not modelled", "%d macro options", c->macro_option_count);
    for (int i = 0; i < c->macro_option_count; i++)
        *end++ = c->macro_options[i];
    while ((*end++ = *own_arguments++))
        continue;

    const char *search_path = getenv("PATH");
    char *environment[] = {format_text("PATH=%s", search_path ? search_path : "/usr/bin:/bin"),
                           format_text("TMPDIR=%s", folder), NULL};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, log_path, O_WRONLY | O_CREAT, 0600);
    pid_t child = 0;
    int error = posix_spawnp(&child, arguments[0], &actions, NULL, (char *const *)arguments, environment);
    posix_spawn_file_actions_destroy(&actions);
    free(environment[0]);
    free(environment[1]);
    if (error) {
        remove_folder(format_text("%s", folder));
        fault("internal error", "cannot run %s: %s", arguments[0], strerror(error));
    }

    int status = 0;
    while (waitpid(child, &status, 0) < 0)
        require(errno == EINTR, "wait for", arguments[0]);
    return WIFEXITED(status) && WEXITSTATUS(status) == 0;
}

static size_t length_of_opening_includes(const char *text)
{
    const char *line = text;
    while (strncmp(line, "#include \"", strlen("#include \"")) == 0 && strchr(line, '\n'))
        line = strchr(line, '\n') + 1;
    return (size_t)(line - text);
}

static uint64_t hash_text(uint64_t hash, const char *text)
{
    return hash_bytes(hash, text, strlen(text) + 1);
}

static uint64_t hash_of_opening(const compilation *c)
{
    uint64_t hash = hash_bytes(hash_text(1, prelude), c->files[0].text, length_of_opening_includes(c->files[0].text));
    for (size_t i = 0; i < sizeof fixed_arguments / sizeof fixed_arguments[0]; i++)
        hash = hash_text(hash, fixed_arguments[i]);
    for (int i = 0; i < c->macro_option_count; i++)
        hash = hash_text(hash, c->macro_options[i]);
    for (int i = 1; i < c->file_count; i++)
        hash = hash_text(hash_text(hash, c->files[i].name), c->files[i].text);
    return hash;
}

/* If precompiling fails, g++ falls back on the text, and so reports the error with the source's own. */
static void precompile_opening(const compilation *c, const char *folder)
{
    for (int i = 1; i < c->file_count; i++)
        write_file(folder, c->files[i].name, c->files[i].text, strlen(c->files[i].text));
    FILE *file = create_file(folder, OPENING);
    fprintf(file, "#line 1 \"prelude.hpp\"\n%s\n#line 1 \"%s\"\n%.*s", prelude, c->files[0].name,
            (int)length_of_opening_includes(c->files[0].text), c->files[0].text);
    close_file(file, folder);
    char *opening = format_text("%s/" OPENING, folder), *log_path = format_text("%s/log", folder);
    run_compiler(c, (const char *[]){"-Werror", "-I", folder, opening, NULL}, folder, log_path);
    free(log_path);
    free(opening);
}

/* A folder with the headers, and with the prelude and the source's opening includes precompiled, since parsing those
 * would be a third of each compile. It is kept beside this library for all processes, and appears whole or not at all.
 */
static char *find_headers(const compilation *c)
{
    char *parent = format_text("%s.headers", library_path());
    char *folder = format_text("%s/%016" PRIx64, parent, hash_of_opening(c));
    if (access(folder, F_OK) != 0) {
        require(mkdir(parent, 0700) == 0 || errno == EEXIST, "create", parent);
        char *draft = make_folder_in(parent);
        precompile_opening(c, draft);
        if (rename(draft, folder) == 0)
            free(draft);
        else
            remove_folder(draft);
    }
    free(parent);
    return folder;
}

buffer compile_shared_object(const compilation *c, buffer *log)
{
    char *headers = find_headers(c), *opening = format_text("%s/" OPENING, headers), *folder = make_folder();
    FILE *file = create_file(folder, "kernel.cpp");
    write_translation_unit(file, &c->files[0], length_of_opening_includes(c->files[0].text));
    close_file(file, folder);
    char *unit = format_text("%s/kernel.cpp", folder), *output = format_text("%s/kernel.so", folder);
    char *log_path = format_text("%s/log", folder);

    const char *arguments[] = {
        "-I", headers,        "-include", opening, "-shared", "-nostdlib", "-fno-use-linker-plugin", "-Wl,-Bsymbolic",
        unit, library_path(), "-o",       output,  NULL};
    buffer object = run_compiler(c, arguments, folder, log_path) ? read_file(output) : (buffer){0};
    *log = read_file(log_path);
    free(log_path);
    free(output);
    free(unit);
    free(opening);
    free(headers);
    remove_folder(folder);
    return object;
}

void *load_shared_object(const void *bytes, size_t size)
{
    char *folder = make_folder(), *path = format_text("%s/kernel.so", folder);
    write_file(folder, "kernel.so", bytes, size);
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    free(path);
    remove_folder(folder);
    if (!library)
        fault("unloadable module", "%s", dlerror());
    return library;
}
