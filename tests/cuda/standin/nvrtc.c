/* NVRTC's interface. As with the real one, a program belongs to one thread at a time. */
#include "toolchain.h"

#include <dlfcn.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

enum { INTERRUPTED_STATUS = 4 };

static const int architectures[] = {50, 60, 70, 75, 80, 86, 89, 90, 100, 120};

/* By default no real version, so that a cache never mixes the two kinds of CUBIN. */
static struct {
    int major, minor, oldest, newest;
} profile = {13, 99, 75, 120};

/* See standin.h. */
__attribute__((constructor)) static void read_profile(void)
{
    Dl_info self;
    char path[PATH_MAX], text[64] = "";
    snprintf(path, sizeof path, "%s.profile", dladdr(&profile, &self) ? self.dli_fname : "");
    FILE *file = fopen(path, "re");
    if (!file)
        return;
    char *next = fgets(text, sizeof text, file) ? text : "";
    int *fields[] = {&profile.major, &profile.minor, &profile.oldest, &profile.newest};
    for (size_t i = 0; i < sizeof fields / sizeof fields[0]; i++)
        *fields[i] = (int)strtol(next, &next, 10);
    fclose(file);
}

typedef struct {
    source_file *files; /* the source, then its headers */
    int file_count;
    buffer log, image, ptx;
} program;

typedef struct {
    int architecture;
    bool is_virtual; /* gives PTX, and no CUBIN */
    const char **macros;
    int macro_count;
} options;

/* Real options that make no difference here. Those that end in = take any value. */
// clang-format off
static const char *const ignored_options[] = {
    "-default-device", "--device-as-default-execution-space", "--fmad=", "-fmad=", "--no-cache", "-no-cache",
    "--minimal", "-minimal", "--std=", "-std=", "--ftz=false", "--prec-div=true", "--prec-sqrt=true", "-lineinfo",
    "--generate-line-info", "--restrict", "-restrict", "--disable-warnings", "-w", "--diag-suppress=",
    "-diag-suppress=", "--maxrregcount=", "--extra-device-vectorization",
};
// clang-format on

static char *copy_text(const char *text)
{
    size_t size = strlen(text) + 1;
    return memcpy(allocate(size), text, size);
}

/* What follows the prefix, or NULL. */
static const char *after_prefix(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

static bool parse_architecture(const char *name, options *parsed)
{
    const char *real = after_prefix(name, "sm_"), *digits = real ? real : after_prefix(name, "compute_");
    char *end = NULL;
    long number = digits ? strtol(digits, &end, 10) : 0;
    parsed->architecture = (int)number;
    parsed->is_virtual = !real;
    return number >= profile.oldest && number <= profile.newest && (!*end || strcmp(end, "a") == 0);
}

static bool parse_option(const char *option, options *parsed)
{
    const char *value = NULL;
    if ((value = after_prefix(option, "-arch=")) || (value = after_prefix(option, "--gpu-architecture=")))
        return parse_architecture(value, parsed);
    if (((value = after_prefix(option, "-D")) || (value = after_prefix(option, "-U"))) && *value) {
        parsed->macros[parsed->macro_count++] = option;
        return true;
    }
    for (size_t i = 0; i < sizeof ignored_options / sizeof ignored_options[0]; i++)
        if ((value = after_prefix(option, ignored_options[i])) && (value[-1] == '=') == (*value != '\0'))
            return true;
    return false;
}

/* Returns with the lock released: nothing else in a program is shared, and compiling is slow. */
static nvrtcResult find_program(const char *function, nvrtcProgram handle, program **found)
{
    nvrtcResult status = enter(function);
    if (status != NVRTC_SUCCESS)
        return status;
    *found = handle ? find_object(HANDLE_PROGRAM, handle) : NULL;
    leave(0);
    return *found ? NVRTC_SUCCESS : NVRTC_ERROR_INVALID_PROGRAM;
}

nvrtcResult nvrtcVersion(int *major, int *minor)
{
    nvrtcResult status = enter(__func__);
    if (status != NVRTC_SUCCESS)
        return status;
    *major = profile.major;
    *minor = profile.minor;
    return leave(NVRTC_SUCCESS);
}

/* Returns how many there are. */
static int list_architectures(int *list)
{
    int count = 0;
    for (size_t i = 0; i < sizeof architectures / sizeof architectures[0]; i++)
        if (architectures[i] >= profile.oldest && architectures[i] <= profile.newest)
            list[count++] = architectures[i];
    return count;
}

nvrtcResult nvrtcGetNumSupportedArchs(int *count)
{
    int list[sizeof architectures / sizeof architectures[0]];
    *count = list_architectures(list);
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetSupportedArchs(int *list)
{
    list_architectures(list);
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcCreateProgram(nvrtcProgram *handle, const char *source, const char *name, int header_count,
                               const char *const *headers, const char *const *header_names)
{
    nvrtcResult status = enter(__func__);
    if (status != NVRTC_SUCCESS)
        return status;
    if (!handle)
        return leave(NVRTC_ERROR_INVALID_PROGRAM);
    if (!source || header_count < 0 || (header_count > 0 && (!headers || !header_names)))
        return leave(NVRTC_ERROR_INVALID_INPUT);

    program *p = allocate(sizeof *p);
    p->file_count = 1 + header_count;
    p->files = allocate((size_t)p->file_count * sizeof *p->files);
    p->files[0] = (source_file){copy_text(name && name[0] ? name : "default_program"), copy_text(source)};
    for (int i = 0; i < header_count; i++) {
        if (strstr(header_names[i], ".."))
            fault("not modelled", "the header name \"%s\" leaves its folder", header_names[i]);
        p->files[1 + i] = (source_file){copy_text(header_names[i]), copy_text(headers[i])};
    }
    *handle = open_handle(HANDLE_PROGRAM, p, NULL);
    return leave(NVRTC_SUCCESS);
}

static void forget_results(program *p)
{
    free(p->log.bytes);
    free(p->image.bytes);
    free(p->ptx.bytes);
    p->log = p->image = p->ptx = (buffer){0};
}

nvrtcResult nvrtcDestroyProgram(nvrtcProgram *handle)
{
    nvrtcResult status = enter(__func__);
    if (status != NVRTC_SUCCESS)
        return status;
    if (!handle || !*handle)
        return leave(NVRTC_ERROR_INVALID_PROGRAM);
    program *p = find_object(HANDLE_PROGRAM, *handle);
    close_handle(HANDLE_PROGRAM, *handle);
    *handle = NULL;
    for (int i = 0; i < p->file_count; i++) {
        free(p->files[i].name);
        free(p->files[i].text);
    }
    forget_results(p);
    free(p->files);
    free(p);
    return leave(NVRTC_SUCCESS);
}

static nvrtcResult compile(program *p, int option_count, const char *const *option_texts, options *parsed)
{
    for (int i = 0; i < option_count; i++) {
        if (!parse_option(option_texts[i], parsed)) {
            char message[256];
            snprintf(message, sizeof message, "stand-in: unknown option %s\n", option_texts[i]);
            p->log = (buffer){copy_text(message), strlen(message)};
            return NVRTC_ERROR_INVALID_OPTION;
        }
    }
    buffer object =
        compile_shared_object(&(compilation){p->files, p->file_count, parsed->macros, parsed->macro_count}, &p->log);
    if (!object.bytes)
        return NVRTC_ERROR_COMPILATION;
    *(parsed->is_virtual ? &p->ptx : &p->image) =
        make_image(object, parsed->architecture, parsed->is_virtual, p->files[0].text);
    free(object.bytes);
    return NVRTC_SUCCESS;
}

static void end_process(int number)
{
    (void)number;
    _exit(INTERRUPTED_STATUS);
}

/* As the real one does: a signal during a compilation ends the process, and the stack's limit is raised for good. */
static nvrtcResult compile_rudely(program *p, int option_count, const char *const *option_texts, options *parsed)
{
    struct sigaction rude = {.sa_handler = end_process}, interrupt, terminate;
    struct rlimit stack;
    if (getrlimit(RLIMIT_STACK, &stack) == 0)
        setrlimit(RLIMIT_STACK, &(struct rlimit){stack.rlim_max, stack.rlim_max});
    sigaction(SIGINT, &rude, &interrupt);
    sigaction(SIGTERM, &rude, &terminate);
    nvrtcResult status = compile(p, option_count, option_texts, parsed);
    sigaction(SIGINT, &interrupt, NULL);
    sigaction(SIGTERM, &terminate, NULL);
    return status;
}

/* See standin.h. */
static nvrtcResult planned_failure(void)
{
    const char *path = getenv("NDE_STANDIN_NVRTC_FAILURE");
    char plan[16] = "";
    if (!path || readlink(path, plan, sizeof plan - 1) <= 0)
        return NVRTC_SUCCESS;
    if (strcmp(plan, "crash") == 0)
        raise(SIGKILL);
    return (nvrtcResult)strtol(plan, NULL, 10);
}

nvrtcResult nvrtcCompileProgram(nvrtcProgram handle, int option_count, const char *const *option_texts)
{
    program *p = NULL;
    nvrtcResult status = find_program(__func__, handle, &p);
    if (status != NVRTC_SUCCESS || (status = planned_failure()) != NVRTC_SUCCESS)
        return status;
    if (option_count < 0 || (option_count > 0 && !option_texts))
        return NVRTC_ERROR_INVALID_INPUT;
    forget_results(p);
    options parsed = {.macros = allocate((size_t)option_count * sizeof *parsed.macros)};
    status = compile_rudely(p, option_count, option_texts, &parsed);
    free(parsed.macros);
    return status;
}

nvrtcResult nvrtcGetProgramLogSize(nvrtcProgram handle, size_t *size)
{
    program *p = NULL;
    nvrtcResult status = find_program(__func__, handle, &p);
    if (status == NVRTC_SUCCESS)
        *size = p->log.size + 1;
    return status;
}

nvrtcResult nvrtcGetProgramLog(nvrtcProgram handle, char *log)
{
    program *p = NULL;
    nvrtcResult status = find_program(__func__, handle, &p);
    if (status == NVRTC_SUCCESS)
        memcpy(log, p->log.bytes ? p->log.bytes : "", p->log.size + 1);
    return status;
}

nvrtcResult nvrtcGetCUBINSize(nvrtcProgram handle, size_t *size)
{
    program *p = NULL;
    nvrtcResult status = find_program(__func__, handle, &p);
    if (status == NVRTC_SUCCESS)
        *size = p->image.size;
    return status;
}

nvrtcResult nvrtcGetCUBIN(nvrtcProgram handle, char *cubin)
{
    program *p = NULL;
    nvrtcResult status = find_program(__func__, handle, &p);
    if (status == NVRTC_SUCCESS && p->image.bytes)
        memcpy(cubin, p->image.bytes, p->image.size);
    return status;
}

nvrtcResult nvrtcGetPTXSize(nvrtcProgram handle, size_t *size)
{
    program *p = NULL;
    nvrtcResult status = find_program(__func__, handle, &p);
    if (status == NVRTC_SUCCESS)
        *size = p->ptx.size;
    return status;
}

nvrtcResult nvrtcGetPTX(nvrtcProgram handle, char *ptx)
{
    program *p = NULL;
    nvrtcResult status = find_program(__func__, handle, &p);
    if (status == NVRTC_SUCCESS && p->ptx.bytes)
        memcpy(ptx, p->ptx.bytes, p->ptx.size);
    return status;
}
