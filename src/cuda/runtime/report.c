/* What was found of CUDA, for a person. It makes no context. */
#include "cuda/runtime/backend.h"
#include "cuda/runtime/gpu.h"

static void report_gpu(nde_text *text, int32_t id)
{
    nde_error error;
    nde_compiler compiler;
    nde_device_info info = {.size = sizeof info};
    if (nde_cuda_describe(id, &info, &error) != NDE_OK) {
        nde_text_add(text, "cuda:%d: not usable: %s\n", id, error.message);
        return;
    }
    nde_text_add(text, "cuda:%d: %s, sm_%d, %lld MiB\n", id, info.name, info.compute_capability,
                 (long long)(info.memory_bytes >> 20));
    if (nde_compiler_open(&compiler, info.compute_capability, info.driver_version, text, &error))
        nde_text_add(text, "  kernels: %s for sm_%d, from %s\n", compiler.makes_ptx ? "PTX" : "machine code",
                     compiler.architecture, compiler.path);
    else
        nde_text_add(text, "  not usable: %s\n", error.message);
    nde_compiler_close(&compiler);
}

void nde_cuda_report(nde_text *text)
{
    nde_error error;
    nde_device_info first = {.size = sizeof first};
    if (nde_cuda_describe(0, &first, &error) != NDE_OK) {
        nde_text_add(text, "cuda: none: %s\n", error.message);
        return;
    }
    const nde_provenance driver = nde_provenance_of_driver();
    nde_text_add(text, "driver: for CUDA %d.%d, at %s (%s)\n", first.driver_version / 1000,
                 first.driver_version % 1000 / 10, driver.path, driver.origin);
    for (int32_t id = 0, count = nde_cuda_count(); id < count; id++)
        report_gpu(text, id);
    if (nde_load_cublas(nde_newest_cuda_for_all(), &error) == NDE_OK) {
        const nde_provenance cublas = nde_provenance_of_cublas();
        nde_text_add(text, "cuBLAS: %s (%s)\n", cublas.path, cublas.origin);
    } else {
        nde_text_add(text, "no float matmul: %s\n", error.message);
    }
    char folder[PATH_MAX];
    nde_text_add(text, "kernel cache: %s\n", nde_disk_cache_folder(folder) ? folder : "off");
}
