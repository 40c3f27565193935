#include "cuda/jit/compiler.h"

#include "base/alloc.h"
#include "base/hash.h"
#include "cuda/driver/api.h"
#include "cuda/jit/helpers.h"
#include "cuda/jit/source.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

typedef struct options {
    int count;
    const char *items[8];
    char architecture[32];
} options;

static void choose_options(options *o, const nde_compiler *compiler)
{
    o->count = 0;
    (void)snprintf(o->architecture, sizeof o->architecture, "-arch=%s_%d", compiler->makes_ptx ? "compute" : "sm",
                   compiler->architecture);
    o->items[o->count++] = o->architecture;
    o->items[o->count++] = "--std=c++17";
    o->items[o->count++] = "-default-device";
    o->items[o->count++] = "--fmad=false";
    /* Warnings would push the cause of a refusal out of its message. */
    o->items[o->count++] = "-w";
    if (compiler->version >= 12090) {
        /* Its own cache would load the driver behind our back. */
        o->items[o->count++] = "--no-cache";
        o->items[o->count++] = "--minimal";
    }
}

/* The second half also hashes the first at each string, so that the two do not collide together. */
static void add_to_fingerprint(nde_fingerprint *f, const void *data, size_t size)
{
    f->halves[0] = nde_hash(f->halves[0], data, size);
    f->halves[1] = nde_hash(nde_hash(f->halves[1], &f->halves[0], sizeof f->halves[0]), data, size);
}

nde_fingerprint nde_fingerprint_of(const nde_compiler *compiler, const char *source)
{
    options o;
    choose_options(&o, compiler);
    nde_fingerprint f = {{NDE_HASH_START, NDE_HASH_START}};
    add_to_fingerprint(&f, &compiler->version, sizeof compiler->version);
    for (int i = 0; i < o.count; i++)
        add_to_fingerprint(&f, o.items[i], strlen(o.items[i]) + 1);
    for (int i = 0; i < NDE_N_KERNEL_HEADERS; i++)
        add_to_fingerprint(&f, nde_kernel_headers[i], strlen(nde_kernel_headers[i]) + 1);
    add_to_fingerprint(&f, source, strlen(source));
    return f;
}

static void write_request(nde_text *text, const nde_compiler *compiler, const char *source)
{
    options o;
    choose_options(&o, compiler);
    nde_text_add(text, "%*s%s%c", (int)sizeof(nde_request), "", source, '\0');
    for (int i = 0; i < o.count; i++)
        nde_text_add(text, "%s%c", o.items[i], '\0');
    for (int i = 0; i < 2 * NDE_N_KERNEL_HEADERS; i++)
        nde_text_add(
            text, "%s%c",
            i < NDE_N_KERNEL_HEADERS ? nde_kernel_header_names[i] : nde_kernel_headers[i - NDE_N_KERNEL_HEADERS], '\0');
    const nde_request request = {compiler->makes_ptx, o.count, NDE_N_KERNEL_HEADERS,
                                 (int32_t)(text->length - sizeof request)};
    if (!text->failed)
        memcpy(text->data, &request, sizeof request);
}

/* -1 if there is none. */
static int take_idle_helper(nde_compiler *compiler)
{
    pthread_mutex_lock(&compiler->mutex);
    const int socket = compiler->n_idle > 0 ? compiler->idle[--compiler->n_idle] : -1;
    pthread_mutex_unlock(&compiler->mutex);
    return socket;
}

static void rest_helper(nde_compiler *compiler, int socket)
{
    pthread_mutex_lock(&compiler->mutex);
    if (compiler->n_idle < NDE_MOST_IDLE_HELPERS)
        compiler->idle[compiler->n_idle++] = socket;
    else
        close(socket);
    pthread_mutex_unlock(&compiler->mutex);
}

/* Takes over the socket. False if the helper has ended; a lack of memory here counts as NVRTC's. */
static bool ask(nde_compiler *compiler, int socket, const nde_text *request, nde_cubin *answer, nde_cu_result *result)
{
    nde_reply reply;
    bool answered =
        nde_send_all(socket, request->data, request->length) && nde_receive_all(socket, &reply, sizeof reply);
    char *data = answered ? nde_calloc(reply.size + 1) : NULL;
    if (data && nde_receive_all(socket, data, reply.size)) {
        *answer = (nde_cubin){data, reply.size};
        *result = reply.result;
        rest_helper(compiler, socket);
        return true;
    }
    *result = NDE_NVRTC_ERROR_OUT_OF_MEMORY;
    answered = answered && !data;
    nde_free(data);
    close(socket);
    return answered;
}

/* An idle helper may have been killed, so only a new one's end is blamed on the source. */
static bool ask_any(nde_compiler *compiler, const nde_text *request, nde_cubin *answer, nde_cu_result *result,
                    nde_error *error)
{
    int socket = take_idle_helper(compiler);
    if (socket >= 0 && ask(compiler, socket, request, answer, result))
        return true;
    nde_greeting nvrtc;
    socket = nde_start_helper(compiler->path, &nvrtc, error);
    if (socket < 0)
        return false;
    if (nvrtc.version != compiler->version) {
        close(socket);
        nde_error_set(error, NDE_ERROR_DEVICE, "NVRTC at %s has been removed or replaced", compiler->path);
        return false;
    }
    if (ask(compiler, socket, request, answer, result))
        return true;
    nde_error_set(error, NDE_ERROR_DEVICE, "NVRTC crashed, or was killed, as it compiled a kernel");
    return false;
}

bool nde_compile(nde_compiler *compiler, nde_cubin *cubin, const char *source, nde_error *error)
{
    nde_text request = {0};
    nde_cu_result result = NDE_NVRTC_ERROR_OUT_OF_MEMORY;
    *cubin = (nde_cubin){0};
    write_request(&request, compiler, source);
    const bool has_result = request.failed || ask_any(compiler, &request, cubin, &result, error);
    nde_free(request.data);
    if (!has_result || result == 0)
        return has_result;
    nde_error_set(error, result == NDE_NVRTC_ERROR_OUT_OF_MEMORY ? NDE_ERROR_MEMORY : NDE_ERROR_DEVICE,
                  "NVRTC could not compile a kernel for sm_%d: %s", compiler->architecture,
                  cubin->data ? cubin->data : "out of memory");
    nde_free(cubin->data);
    *cubin = (nde_cubin){0};
    return false;
}
