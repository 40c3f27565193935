/* src/cuda/driver/api.h against the toolkit's headers and libraries. Most of it is checked as this file compiles. */
#include "cuda/driver/api.h"
#include "cuda/driver/cufft.h"
#include "cuda/driver/cusolver.h"
#include "cuda/driver/nccl.h"
#include "support/harness.h"

#include <cublas_v2.h>
#include <cuda.h>
#include <cufftXt.h>
#include <cusolverDn.h>
#include <dlfcn.h>
#include <limits.h>
#include <nvrtc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SAME_VALUE(name, value) _Static_assert((long long)(name) == (long long)NDE_##name, #name);
NDE_FOR_CUFFT_CONSTANTS(SAME_VALUE)
NDE_FOR_CUDA_CONSTANTS(SAME_VALUE)
NDE_FOR_CUSOLVER_CONSTANTS(SAME_VALUE)

#define SAME_SIGNATURE(name, suffix, result, parameters)                                                               \
    _Static_assert(__builtin_types_compatible_p(__typeof__(&name), result(*) parameters), #name);
NDE_FOR_CUSOLVER_FUNCTIONS(SAME_SIGNATURE)
NDE_FOR_NEWER_CUSOLVER_FUNCTIONS(SAME_SIGNATURE)
NDE_FOR_DRIVER_FUNCTIONS(SAME_SIGNATURE)
NDE_FOR_CUFFT_FUNCTIONS(SAME_SIGNATURE)
NDE_FOR_NVRTC_FUNCTIONS(SAME_SIGNATURE)
NDE_FOR_CUBLAS_FUNCTIONS(SAME_SIGNATURE)

/* NCCL is a package of its own, which a toolkit may lack. */
#if __has_include(<nccl.h>)
#include <nccl.h>
NDE_FOR_NCCL_CONSTANTS(SAME_VALUE)
NDE_FOR_NCCL_FUNCTIONS(SAME_SIGNATURE, ncclUniqueId)
_Static_assert(sizeof(nde_nccl_id) == sizeof(ncclUniqueId) && _Alignof(ncclUniqueId) == 1, "NCCL's unique id");
#endif

#define SAME_MEMBER(ours, theirs)                                                                                      \
    _Static_assert(offsetof(nde_cu_pool_properties, ours) == offsetof(CUmemPoolProps, theirs) &&                       \
                       sizeof((nde_cu_pool_properties){0}.ours) == sizeof((CUmemPoolProps){0}.theirs),                 \
                   #ours)
SAME_MEMBER(allocation_type, allocType);
SAME_MEMBER(handle_types, handleTypes);
SAME_MEMBER(location_type, location.type);
SAME_MEMBER(location_id, location.id);
SAME_MEMBER(security_attributes, win32SecurityAttributes);
_Static_assert(sizeof(nde_cu_pool_properties) == sizeof(CUmemPoolProps), "the size of a pool's properties");
_Static_assert(_Alignof(nde_cu_pool_properties) == _Alignof(CUmemPoolProps), "their alignment");
_Static_assert(sizeof(nde_cu_access) == sizeof(CUmemAccessDesc) &&
                   offsetof(nde_cu_access, location_id) == offsetof(CUmemAccessDesc, location.id) &&
                   offsetof(nde_cu_access, flags) == offsetof(CUmemAccessDesc, flags),
               "a pool's access");

typedef struct symbol {
    const char *library, *ours, *theirs;
} symbol;

/* clang-format off */
#define TEXT(tokens) #tokens
#define CUSOLVER_SYMBOL(name, suffix, result, parameters) {"libcusolver.so", #name, TEXT(name)},
#define DRIVER_SYMBOL(name, suffix, result, parameters) {"stubs/libcuda.so", #name #suffix, TEXT(name)},
#define CUFFT_SYMBOL(name, suffix, result, parameters) {"libcufft.so", #name #suffix, TEXT(name)},
#define NVRTC_SYMBOL(name, suffix, result, parameters) {"libnvrtc.so", #name #suffix, TEXT(name)},
#define CUBLAS_SYMBOL(name, suffix, result, parameters) {"libcublas.so", #name #suffix, TEXT(name)},
static const symbol symbols[] = {
    NDE_FOR_CUSOLVER_FUNCTIONS(CUSOLVER_SYMBOL)
    NDE_FOR_NEWER_CUSOLVER_FUNCTIONS(CUSOLVER_SYMBOL)
    NDE_FOR_DRIVER_FUNCTIONS(DRIVER_SYMBOL)
    NDE_FOR_CUFFT_FUNCTIONS(CUFFT_SYMBOL)
    NDE_FOR_NVRTC_FUNCTIONS(NVRTC_SYMBOL)
    NDE_FOR_CUBLAS_FUNCTIONS(CUBLAS_SYMBOL)
};
/* clang-format on */

static void find_in_toolkit(char path[PATH_MAX], const char *library)
{
    const char *home = getenv("CUDA_HOME");
    snprintf(path, PATH_MAX, "%s/lib64/%s", home ? home : "/usr/local/cuda", library);
}

START_TEST(symbols_are_those_that_the_headers_choose)
{
    for (int i = 0; i < COUNT(symbols); i++)
        ck_assert_str_eq(symbols[i].ours, symbols[i].theirs);
}
END_TEST

START_TEST(the_libraries_export_every_symbol)
{
    for (int i = 0; i < COUNT(symbols); i++) {
        char path[PATH_MAX];
        find_in_toolkit(path, symbols[i].library);
        void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
        ck_assert_msg(library && dlsym(library, symbols[i].ours), "%s", dlerror());
    }
}
END_TEST

START_TEST(the_toolkits_stub_is_no_gpu)
{
    char path[PATH_MAX];
    find_in_toolkit(path, "stubs/libcuda.so");
    setenv("NDE_CUDA_DRIVER", path, 1);
    nde_scope *s = nde_scope_open(NULL);
    ck_assert_int_eq(nde_device_count(s, NDE_CUDA), 0);
    nde_scope_set_device(s, NDE_CUDA, 0);
    expect_error(s, NDE_ERROR_DEVICE, "only the toolkit's stub");
    close_scope(s);
}
END_TEST

void add_tests(TCase *tc)
{
    tcase_add_test(tc, symbols_are_those_that_the_headers_choose);
    tcase_add_test(tc, the_libraries_export_every_symbol);
    tcase_add_test(tc, the_toolkits_stub_is_no_gpu);
}
