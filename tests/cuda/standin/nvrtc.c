/* NVRTC's interface. As with the real one, a program belongs to one thread at a time. */
#include "toolchain.h"

#include <stdlib.h>
#include <string.h>

enum { OLDEST_ARCHITECTURE = 75 };

typedef struct {
    source_file *files; /* the source, then its headers */
    int file_count;
    buffer log, image;
} program;

typedef struct {
    int architecture; /* 0 for a virtual one, which gives no CUBIN */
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
    parsed->architecture = real ? (int)number : 0;
    return number >= OLDEST_ARCHITECTURE && number < 1000 && (!*end || strcmp(end, "a") == 0);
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
    /* No real version, so that a cache never mixes the two kinds of CUBIN. */
    *major = 99;
    *minor = 0;
    return leave(NVRTC_SUCCESS);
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
    p->log = p->image = (buffer){0};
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
    if (parsed->architecture)
        p->image = make_image(object, parsed->architecture);
    free(object.bytes);
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcCompileProgram(nvrtcProgram handle, int option_count, const char *const *option_texts)
{
    program *p = NULL;
    nvrtcResult status = find_program(__func__, handle, &p);
    if (status != NVRTC_SUCCESS)
        return status;
    if (option_count < 0 || (option_count > 0 && !option_texts))
        return NVRTC_ERROR_INVALID_INPUT;
    forget_results(p);
    options parsed = {.macros = allocate((size_t)option_count * sizeof *parsed.macros)};
    status = compile(p, option_count, option_texts, &parsed);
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
