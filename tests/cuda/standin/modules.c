/* Images, the modules loaded from them, and launches. */
#include "kernel.h"
#include "toolchain.h"

#include <dlfcn.h>
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#define IMAGE_MAGIC "stand-in cubin"

enum { DEVICE_ARCHITECTURE = 90, MAX_GRID_YZ = 65535, MAX_BLOCK_Z = 64 };

/* The shared object follows, and then its source. The size has a check of its own, since it says how far it is safe to
 * read. */
typedef struct {
    char magic[16];
    uint64_t size, inverted_size, architecture, is_ptx, object_size, checksum;
} image_header;

typedef struct function {
    struct function *next;
    struct module *module;
    CUfunction handle;
    const kernel_entry *entry;
    char name[];
} function;

typedef struct module {
    void *library;
    function *functions;
    vector_clock launches;
} module;

/* FNV-1a. */
uint64_t hash_bytes(uint64_t hash, const char *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ (unsigned char)bytes[i]) * 0x100000001b3;
    return hash;
}

/* Covers the prelude, so that an image cached from another version of the stand-in is refused. */
static uint64_t checksum_of(const image_header *header, const char *object)
{
    const uint64_t facts = header->architecture + 1000 * (header->is_ptx + 1000 * header->object_size);
    return hash_bytes(hash_bytes(facts, prelude, strlen(prelude)), object, header->size);
}

buffer make_image(buffer shared_object, int architecture, bool is_ptx, const char *source)
{
    const size_t size = shared_object.size + strlen(source) + 1;
    image_header header = {IMAGE_MAGIC, size, ~(uint64_t)size, (uint64_t)architecture, is_ptx, shared_object.size, 0};
    buffer image = {allocate(sizeof header + size + 1), sizeof header + size};
    stpcpy(mempcpy(image.bytes + sizeof header, shared_object.bytes, shared_object.size), source);
    header.checksum = checksum_of(&header, image.bytes + sizeof header);
    memcpy(image.bytes, &header, sizeof header);
    return image;
}

static void record_source(const char *source)
{
    const char *folder = getenv("NDE_STANDIN_SOURCES");
    if (!folder)
        return;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%016" PRIx64 ".cu", folder, hash_bytes(1, source, strlen(source)));
    FILE *file = fopen(path, "wxe");
    if (file ? fputs(source, file) < 0 || fclose(file) != 0 : errno != EEXIST)
        fault("bad setting", "cannot write %s", path);
}

static CUresult load_image(const char *image, void **library)
{
    image_header header;
    if (strncmp(image, IMAGE_MAGIC, sizeof IMAGE_MAGIC) != 0)
        return CUDA_ERROR_INVALID_IMAGE;
    memcpy(&header, image, sizeof header);
    if (header.size != ~header.inverted_size || header.checksum != checksum_of(&header, image + sizeof header))
        return CUDA_ERROR_INVALID_IMAGE;
    if (header.is_ptx ? header.architecture > DEVICE_ARCHITECTURE : header.architecture != DEVICE_ARCHITECTURE)
        return CUDA_ERROR_NO_BINARY_FOR_GPU;
    *library = load_shared_object(image + sizeof header, header.object_size);
    record_source(image + sizeof header + header.object_size);
    return CUDA_SUCCESS;
}

CUresult cuModuleLoadData(CUmodule *handle, const void *image)
{
    CUresult status = enter_driver(__func__);
    if (status != CUDA_SUCCESS)
        return status;
    CUcontext context = current_context();
    void *library = NULL;
    status = image ? load_image(image, &library) : CUDA_ERROR_INVALID_VALUE;
    if (status == CUDA_SUCCESS) {
        module *m = allocate(sizeof *m);
        m->library = library;
        *handle = open_handle(HANDLE_MODULE, m, context);
    }
    return leave(status);
}

/* NULL if there is none, or if it lacks extern "C" and so has another name. */
static function *add_function(module *m, const char *name)
{
    static const char prefix[] = "standin_entry_";
    size_t name_size = strlen(name) + 1;
    char *symbol = allocate(strlen(prefix) + name_size);
    memcpy(stpcpy(symbol, prefix), name, name_size);
    const kernel_entry *entry = dlsym(m->library, symbol);
    free(symbol);
    if (!entry || !dlsym(m->library, name))
        return NULL;

    function *f = allocate(sizeof *f + name_size);
    *f = (function){m->functions, m, open_handle(HANDLE_FUNCTION, f, current_context()), entry};
    memcpy(f->name, name, name_size);
    return m->functions = f;
}

CUresult cuModuleGetFunction(CUfunction *handle, CUmodule module_handle, const char *name)
{
    CUresult status = enter_driver(__func__);
    if (status != CUDA_SUCCESS)
        return status;
    module *m = find_current_object(HANDLE_MODULE, module_handle);
    function *f = m->functions;
    while (f && strcmp(f->name, name) != 0)
        f = f->next;
    if (!f && !(f = add_function(m, name)))
        return leave(CUDA_ERROR_NOT_FOUND);
    *handle = f->handle;
    return leave(CUDA_SUCCESS);
}

CUresult cuModuleUnload(CUmodule handle)
{
    CUresult status = enter_driver(__func__);
    if (status != CUDA_SUCCESS)
        return status;
    module *m = find_current_object(HANDLE_MODULE, handle);
    if (!host_has_seen(&m->launches))
        fault("use after destroy", "a module is unloaded while its kernels may still be running");
    for (function *f = m->functions, *next; f; f = next) {
        next = f->next;
        close_handle(HANDLE_FUNCTION, f->handle);
        free(f);
    }
    close_handle(HANDLE_MODULE, handle);
    dlclose(m->library);
    free(m);
    return leave(CUDA_SUCCESS);
}

static bool fits(kernel_dimensions size, unsigned max_x, unsigned max_y, unsigned max_z)
{
    return size.x >= 1 && size.x <= max_x && size.y >= 1 && size.y <= max_y && size.z >= 1 && size.z <= max_z;
}

CUresult cuLaunchKernel(CUfunction handle, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                        unsigned block_y, unsigned block_z, unsigned shared_bytes, CUstream stream_handle,
                        void **parameters, void **extra)
{
    CUresult status = enter_driver(__func__);
    if (status != CUDA_SUCCESS)
        return status;
    const function *f = find_current_object(HANDLE_FUNCTION, handle);
    stream *s = find_current_stream(stream_handle);
    if (shared_bytes != 0 || extra)
        fault("not modelled", "a launch with dynamic shared memory or `extra`");
    kernel_dimensions grid = {grid_x, grid_y, grid_z}, block = {block_x, block_y, block_z};
    unsigned block_threads = block_x * block_y * block_z;
    if (!fits(grid, INT32_MAX, MAX_GRID_YZ, MAX_GRID_YZ) ||
        !fits(block, MAX_BLOCK_THREADS, MAX_BLOCK_THREADS, MAX_BLOCK_Z) || block_threads > MAX_BLOCK_THREADS ||
        block_threads > f->entry->max_threads || !parameters || !parameters[0])
        return leave(CUDA_ERROR_INVALID_VALUE);

    operation *op = enqueue(s, WORK_KERNEL, f->name, run_kernel, sizeof(launch) + f->entry->argument_size);
    launch *l = (launch *)op->payload;
    *l = (launch){f->entry, grid, block};
    memcpy(l->argument, parameters[0], f->entry->argument_size);
    f->module->launches.ticks[op->stamp.stream] = op->stamp.tick;
    return leave(CUDA_SUCCESS);
}
