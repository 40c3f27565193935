/* Which NVRTC compiles for a GPU. */
#include "base/alloc.h"
#include "cuda/driver/api.h"
#include "cuda/driver/candidates.h"
#include "cuda/jit/compiler.h"
#include "cuda/jit/helpers.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* The largest kernels have over 4 KiB of arguments, which 12.1 was the first to allow. */
enum { OLDEST_NVRTC = 12010 };

typedef struct choice {
    nde_compiler *compiler;
    int compute_capability, driver_version;
    nde_text *log;
    nde_error refusal; /* of the first that was there */
} choice;

/* The GPU's own architecture, or else the newest before it; 0 if there is none. */
static int best_architecture(const nde_greeting *nvrtc, int compute_capability)
{
    int best = 0;
    for (int i = 0; i < nvrtc->n_architectures; i++)
        if (nvrtc->architectures[i] <= compute_capability && nvrtc->architectures[i] > best)
            best = nvrtc->architectures[i];
    return best;
}

/* A driver loads the machine code of any NVRTC of its major version, but translates no newer PTX than its own. */
static const char *objection_to(const nde_greeting *nvrtc, const choice *c, int architecture)
{
    if (nvrtc->version < OLDEST_NVRTC)
        return "is older than 12.1";
    if (nvrtc->version / 1000 > c->driver_version / 1000)
        return "is too new for the driver";
    if (architecture == 0)
        return "no longer knows this GPU";
    return architecture != c->compute_capability && nvrtc->version > c->driver_version
               ? "does not know this GPU, and its PTX is too new for the driver"
               : NULL;
}

/* Takes over the socket. */
static void weigh(choice *c, const nde_greeting *nvrtc, int socket, const char *origin)
{
    nde_compiler *compiler = c->compiler;
    const int architecture = best_architecture(nvrtc, c->compute_capability);
    const bool makes_ptx = architecture != c->compute_capability;
    const char *objection = objection_to(nvrtc, c, architecture);
    if (c->log)
        nde_text_add(c->log, "  NVRTC %d.%d at %s (%s) %s\n", nvrtc->version / 1000, nvrtc->version % 1000 / 10,
                     nvrtc->text, origin,
                     objection   ? objection
                     : makes_ptx ? "is older than this GPU, but the driver can translate its PTX"
                                 : "knows this GPU");
    if (objection && c->refusal.status == NDE_OK)
        nde_error_set(&c->refusal, NDE_ERROR_DEVICE, "%d.%d at %s %s", nvrtc->version / 1000,
                      nvrtc->version % 1000 / 10, nvrtc->text, objection);
    if (objection || architecture <= compiler->architecture) {
        close(socket);
        return;
    }
    nde_compiler_close(compiler);
    *compiler = (nde_compiler){.version = nvrtc->version,
                               .architecture = architecture,
                               .makes_ptx = makes_ptx,
                               .mutex = PTHREAD_MUTEX_INITIALIZER,
                               .n_idle = 1,
                               .idle = {socket}};
    (void)snprintf(compiler->path, sizeof compiler->path, "%s", nvrtc->text);
}

static void note_unloadable(choice *c, const char *cause)
{
    if (c->log)
        nde_text_add(c->log, "  an NVRTC could not be loaded: %s\n", cause);
    if (c->refusal.status == NDE_OK)
        nde_error_set(&c->refusal, NDE_ERROR_DEVICE, "%s", cause);
}

static void advise(const choice *c, bool is_named, nde_error *error)
{
    const bool is_12 = nde_newest_cuda_for(c->driver_version, c->compute_capability) == NDE_OLDEST_CUDA;
    nde_error_set(error, NDE_ERROR_DEVICE,
                  "NVRTC%s is missing for sm_%d and a driver for CUDA %d.%d (%s); install version %s, as with pip "
                  "install %s, or set NDE_CUDA_NVRTC to its path",
                  is_named ? " from NDE_CUDA_NVRTC" : "", c->compute_capability, c->driver_version / 1000,
                  c->driver_version % 1000 / 10, c->refusal.status == NDE_OK ? "none was found" : c->refusal.message,
                  is_12 ? "12.9" : "13", is_12 ? "nvidia-cuda-nvrtc-cu12" : "nvidia-cuda-nvrtc");
}

bool nde_compiler_open(nde_compiler *compiler, int compute_capability, int driver_version, nde_text *log,
                       nde_error *error)
{
    nde_candidates found;
    *compiler = (nde_compiler){0};
    if (!nde_find_candidates(&found, "NDE_CUDA_NVRTC", "libnvrtc", NDE_NEWEST_CUDA, NDE_OLDEST_CUDA, error))
        return false;
    choice c = {compiler, compute_capability, driver_version, log, {.status = NDE_OK}};
    int socket = 0;
    for (int i = 0; i < found.count && socket >= 0 && compiler->architecture != compute_capability; i++) {
        nde_greeting nvrtc;
        const char *path = nde_candidate_path(&found, i);
        socket = nde_start_helper(path, &nvrtc, error);
        if (socket >= 0 && nvrtc.version) {
            weigh(&c, &nvrtc, socket, found.items[i].origin);
        } else if (socket >= 0) {
            close(socket);
            if (found.is_named || strchr(path, '/'))
                note_unloadable(&c, nvrtc.text);
        }
    }
    nde_free(found.paths.data);
    if (socket < 0)
        nde_compiler_close(compiler);
    else if (!compiler->architecture)
        advise(&c, found.is_named, error);
    return socket >= 0 && compiler->architecture;
}

void nde_compiler_close(nde_compiler *compiler)
{
    while (compiler->n_idle > 0)
        close(compiler->idle[--compiler->n_idle]);
}
