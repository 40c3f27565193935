/* The helper process. The library carries this program inside it; see helpers.h. */
#include "cuda/driver/api.h"
#include "cuda/jit/helper/protocol.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

enum { LIBRARY_SOCKET = 3 };

static nde_nvrtc_api nvrtc;

/* NVRTC opens this by its bare name, which fails outside the loader's search path unless it is loaded already. */
static void load_builtins(const char *beside, int major, int minor)
{
    char path[PATH_MAX];
    const char *slash = strrchr(beside, '/');
    if (slash && snprintf(path, sizeof path, "%.*s/libnvrtc-builtins.so.%d.%d", (int)(slash - beside), beside, major,
                          minor) < PATH_MAX)
        (void)dlopen(path, RTLD_NOW | RTLD_LOCAL);
}

/* NULL, or what is wrong. */
static const char *load(const char *name, nde_greeting *greeting)
{
    void *library = dlopen(name, RTLD_NOW | RTLD_LOCAL), *address = NULL;
    if (!library)
        return dlerror();
#define FIND(function, suffix, result, parameters)                                                                     \
    if (!(address = dlsym(library, #function)))                                                                        \
        return dlerror();                                                                                              \
    memcpy((void *)&nvrtc.function, (const void *)&address, sizeof address);
    NDE_FOR_NVRTC_FUNCTIONS(FIND)

    int major = 0, minor = 0;
    Dl_info file;
    if (!dladdr(address, &file) || nvrtc.nvrtcVersion(&major, &minor) != 0 ||
        nvrtc.nvrtcGetNumSupportedArchs(&greeting->n_architectures) != 0 ||
        greeting->n_architectures > NDE_MOST_ARCHITECTURES ||
        nvrtc.nvrtcGetSupportedArchs(greeting->architectures) != 0)
        return "it does not give its version and architectures";
    load_builtins(file.dli_fname, major, minor);
    greeting->version = 1000 * major + 10 * minor;
    /* The host may change its directory before it starts the next helper. */
    const char *folder = file.dli_fname[0] == '/' ? NULL : get_current_dir_name();
    (void)snprintf(greeting->text, sizeof greeting->text, "%s%s%s", folder ? folder : "", folder ? "/" : "",
                   file.dli_fname);
    free((void *)folder);
    return NULL;
}

static bool reply(nde_cu_result result, const char *data, size_t size)
{
    return nde_send_all(LIBRARY_SOCKET, &(nde_reply){result, (uint32_t)size}, sizeof(nde_reply)) &&
           nde_send_all(LIBRARY_SOCKET, data, size);
}

static bool refuse(nde_cu_result result, nde_nvrtc_program program)
{
    char text[1024];
    size_t size = 0;
    char *log = program && nvrtc.nvrtcGetProgramLogSize(program, &size) == 0 ? calloc(size + 1, 1) : NULL;
    if (log)
        nvrtc.nvrtcGetProgramLog(program, log);
    (void)snprintf(text, sizeof text, "%s: %s", nvrtc.nvrtcGetErrorString(result), log ? log : "no log");
    free(log);
    return reply(result, text, strlen(text) + 1);
}

static bool compile(const nde_request *request, const char *const *strings)
{
    const char *const *options = strings + 1, *const *names = options + request->n_options;
    nde_nvrtc_program program = NULL;
    char *code = NULL;
    size_t size = 0;
    nde_cu_result result = nvrtc.nvrtcCreateProgram(&program, strings[0], "ndengine.cu", request->n_headers,
                                                    names + request->n_headers, names);
    if (result == 0)
        result = nvrtc.nvrtcCompileProgram(program, request->n_options, options);
    if (result == 0)
        result = (request->wants_ptx ? nvrtc.nvrtcGetPTXSize : nvrtc.nvrtcGetCUBINSize)(program, &size);
    if (result == 0) {
        code = malloc(size + 1);
        result = !code ? NDE_NVRTC_ERROR_OUT_OF_MEMORY
                       : (request->wants_ptx ? nvrtc.nvrtcGetPTX : nvrtc.nvrtcGetCUBIN)(program, code);
    }
    const bool answered = result == 0 ? reply(0, code, size) : refuse(result, program);
    free(code);
    if (program)
        nvrtc.nvrtcDestroyProgram(&program);
    return answered;
}

static bool serve_one(void)
{
    nde_request request;
    if (!nde_receive_all(LIBRARY_SOCKET, &request, sizeof request))
        return false;
    char *text = malloc((size_t)request.size);
    bool served = text && nde_receive_all(LIBRARY_SOCKET, text, (size_t)request.size);
    if (served) {
        const char *strings[NDE_MOST_HELPER_STRINGS] = {text};
        for (int i = 1; i < 1 + request.n_options + 2 * request.n_headers; i++)
            strings[i] = strings[i - 1] + strlen(strings[i - 1]) + 1;
        served = compile(&request, strings);
    }
    free(text);
    return served;
}

/* A host that waits for all its children, or for the end of a pipe, must not find this process in the way. */
static bool leave_the_host(void)
{
    if (fork() != 0 || dup2(STDIN_FILENO, LIBRARY_SOCKET) < 0)
        return false;
    closefrom(LIBRARY_SOCKET + 1);
    const int nothing = open("/dev/null", O_RDWR);
    for (int stream = 0; stream < LIBRARY_SOCKET; stream++)
        if (dup2(nothing, stream) < 0)
            close(stream);
    prctl(PR_SET_NAME, "nde-nvrtc");
    return true;
}

int main(int argc, char **argv)
{
    if (argc != 2 || !leave_the_host())
        _exit(EXIT_SUCCESS);
    nde_greeting greeting = {0};
    const char *trouble = load(argv[1], &greeting);
    if (trouble)
        (void)snprintf(greeting.text, sizeof greeting.text, "%s", trouble);
    for (bool goes_on = nde_send_all(LIBRARY_SOCKET, &greeting, sizeof greeting) && !trouble; goes_on;)
        goes_on = serve_one();
    _exit(EXIT_SUCCESS);
}
