/* Translating between arrays and DLPack's tensors. */
#include "ndarray/exec/copy.h"
#include "ndarray/exec/history.h"
#include "ndarray/interop/dlpack_1.h"
#include "ndarray/interop/export.h"
#include "ndarray/interop/import.h"

#include <limits.h>
#include <ndengine/sharing.h>

static DLDataType type_of(nde_dtype dtype)
{
    static const uint8_t codes[] = {[NDE_KIND_BOOL] = NDE_DL_BOOL,
                                    [NDE_KIND_UNSIGNED] = kDLUInt,
                                    [NDE_KIND_SIGNED] = kDLInt,
                                    [NDE_KIND_FLOAT] = kDLFloat,
                                    [NDE_KIND_COMPLEX] = kDLComplex};
    return (DLDataType){.code = dtype == NDE_BFLOAT16 ? (uint8_t)kDLBfloat : codes[nde_kind_of(dtype)],
                        .bits = (uint8_t)(nde_itemsize(dtype) * CHAR_BIT),
                        .lanes = 1};
}

typedef struct exported_tensor {
    DLManagedTensorVersioned versioned;
    DLManagedTensor unversioned;
    nde_export export;
    int64_t shape[]; /* and then the strides */
} exported_tensor;

static void delete_versioned(DLManagedTensorVersioned *tensor);
static void delete_unversioned(DLManagedTensor *tensor);

/* ---- Importing ---- */

static const char *const type_names[] = {"int",
                                         "uint",
                                         "float",
                                         "opaque handle",
                                         "bfloat",
                                         "complex",
                                         "bool",
                                         "float8_e3m4",
                                         "float8_e4m3",
                                         "float8_e4m3b11fnuz",
                                         "float8_e4m3fn",
                                         "float8_e4m3fnuz",
                                         "float8_e5m2",
                                         "float8_e5m2fnuz",
                                         "float8_e8m0fnu",
                                         "float6_e2m3fn",
                                         "float6_e3m2fn",
                                         "float4_e2m1fn"};

static const char *const device_names[] = {
    [4] = "OpenCL",     [7] = "Vulkan",  [8] = "Metal",   [9] = "VPI",      [10] = "ROCm", [11] = "ROCm host",
    [12] = "extension", [14] = "oneAPI", [15] = "WebGPU", [16] = "Hexagon", [17] = "MAIA"};

static const char *name_in(const char *const *names, size_t count, size_t number)
{
    return number < count && names[number] ? names[number] : "unknown";
}
#define NAME_IN(names, number) name_in(names, sizeof(names) / sizeof((names)[0]), (size_t)(number))

static nde_dtype find_dtype(nde_scope *s, DLDataType type)
{
    if (type.lanes != 1)
        nde_scope_fail(s, NDE_ERROR_DTYPE, "from_dlpack: the elements have %d lanes, not 1", type.lanes);
    for (nde_dtype dtype = 0; dtype < NDE_N_DTYPES; dtype++)
        if (type_of(dtype).code == type.code && type_of(dtype).bits == type.bits)
            return dtype;
    if (type.code == kDLComplex)
        nde_scope_fail(s, NDE_ERROR_DTYPE, "from_dlpack: there is no dtype for complex%d", type.bits);
    nde_scope_fail(s, NDE_ERROR_DTYPE, "from_dlpack: there is no dtype for type code %d (%s) with %d bits", type.code,
                   NAME_IN(type_names, type.code), type.bits);
    return -1;
}

static nde_device *find_device(nde_scope *s, DLDevice device)
{
    const int32_t type = device.device_type == kDLCUDAManaged ? kDLCUDA : (int32_t)device.device_type;
    if (type == kDLCUDAHost)
        return &s->engine->cpu;
    if (type != kDLCPU && type != kDLCUDA)
        return nde_scope_fail(s, NDE_ERROR_DEVICE, "from_dlpack: device type %d (%s) is neither the CPU nor CUDA", type,
                              NAME_IN(device_names, type));
    nde_device *found = nde_engine_device(s->engine, type, device.device_id, &s->error);
    return found ? found : nde_scope_blame(s, "from_dlpack");
}

/* The tensor is read only if the scope has no error. */
static nde_array *import(nde_scope *s, const DLTensor *tensor, nde_offer *offer)
{
    if (!tensor && nde_scope_is_ok(s))
        nde_scope_fail(s, NDE_ERROR_ARGUMENT, "from_dlpack: the tensor is NULL");
    if (tensor && nde_scope_is_ok(s)) {
        offer->dtype = find_dtype(s, tensor->dtype);
        offer->device = nde_scope_is_ok(s) ? find_device(s, tensor->device) : NULL;
        uintptr_t address = (uintptr_t)tensor->data;
        if (address && __builtin_add_overflow(address, tensor->byte_offset, &address))
            nde_scope_fail(s, NDE_ERROR_ARGUMENT, "from_dlpack: the byte offset reaches outside the address space");
        offer->data = (char *)address; /* NOLINT(performance-no-int-to-ptr) */
        offer->shape = tensor->shape;
        offer->strides = tensor->strides;
        offer->ndim = tensor->ndim;
    }
    return nde_array_import(s, "from_dlpack", offer);
}

void nde_dlpack_delete(DLManagedTensorVersioned *tensor)
{
    if (tensor && tensor->deleter)
        tensor->deleter(tensor);
}

void nde_dlpack_delete_unversioned(DLManagedTensor *tensor)
{
    if (tensor && tensor->deleter)
        tensor->deleter(tensor);
}

static void release_versioned(void *tensor)
{
    nde_dlpack_delete(tensor);
}

static void release_unversioned(void *tensor)
{
    nde_dlpack_delete_unversioned(tensor);
}

/* Of another major version, nothing but the deleter is where we would look for it. */
nde_array *nde_from_dlpack(nde_scope *s, DLManagedTensorVersioned *tensor, int64_t stream, uint32_t flags)
{
    nde_offer offer = {.stream = stream, .flags = flags, .release = release_versioned, .context = tensor};
    if (tensor && nde_scope_is_ok(s)) {
        if (tensor->version.major != 1)
            nde_scope_fail(s, NDE_ERROR_UNSUPPORTED, "from_dlpack: the tensor's version is %u.%u, not 1.x",
                           tensor->version.major, tensor->version.minor);
        else if (tensor->flags & DLPACK_FLAG_BITMASK_READ_ONLY)
            offer.flags |= NDE_READ_ONLY;
        offer.flags |= tensor->deleter ? NDE_HELD : 0;
        if (tensor->deleter == delete_versioned)
            offer.origin = ((const exported_tensor *)tensor->manager_ctx)->export.storage;
    }
    return import(s, tensor ? &tensor->dl_tensor : NULL, &offer);
}

nde_array *nde_from_dlpack_unversioned(nde_scope *s, DLManagedTensor *tensor, int64_t stream, uint32_t flags)
{
    nde_offer offer = {.stream = stream, .flags = flags, .release = release_unversioned, .context = tensor};
    if (tensor && nde_scope_is_ok(s)) {
        offer.flags |= tensor->deleter ? NDE_HELD : 0;
        if (tensor->deleter == delete_unversioned)
            offer.origin = ((const exported_tensor *)tensor->manager_ctx)->export.storage;
    }
    return import(s, tensor ? &tensor->dl_tensor : NULL, &offer);
}

/* It always exists, and a producer that is already on it has nothing to do. */
int64_t nde_dlpack_stream(nde_scope *s, nde_device_type device, int32_t device_id)
{
    if (!nde_scope_is_ok(s))
        return NDE_NO_STREAM;
    const nde_device *found = nde_engine_device(s->engine, device, device_id, &s->error);
    if (!found)
        nde_scope_blame(s, "dlpack_stream");
    return found && found->backend->type->uses_streams ? NDE_LEGACY_STREAM : NDE_NO_STREAM;
}

/* ---- Exporting ---- */

static void end(exported_tensor *tensor)
{
    nde_export export = tensor->export;
    nde_free(tensor);
    nde_export_end(&export);
}

static void delete_versioned(DLManagedTensorVersioned *tensor)
{
    end(tensor->manager_ctx);
}

static void delete_unversioned(DLManagedTensor *tensor)
{
    end(tensor->manager_ctx);
}

static void describe(exported_tensor *tensor, const nde_array *a, uint64_t flags)
{
    const nde_device *device = a->storage->device;
    DLTensor plain = {.data = tensor->export.data,
                      .device = {(DLDeviceType)device->type, device->id},
                      .ndim = a->ndim,
                      .dtype = type_of(a->dtype),
                      .shape = tensor->shape,
                      .strides = tensor->shape + a->ndim};
    for (int32_t axis = 0; axis < a->ndim; axis++) {
        plain.shape[axis] = a->shape[axis];
        plain.strides[axis] = a->strides[axis];
    }
    tensor->versioned = (DLManagedTensorVersioned){.version = {DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION},
                                                   .manager_ctx = tensor,
                                                   .deleter = delete_versioned,
                                                   .flags = flags,
                                                   .dl_tensor = plain};
    tensor->unversioned = (DLManagedTensor){.dl_tensor = plain, .manager_ctx = tensor, .deleter = delete_unversioned};
}

static exported_tensor *share(nde_scope *s, const nde_array *a, int64_t stream, uint32_t flags)
{
    exported_tensor *tensor = nde_malloc(sizeof *tensor + 2 * sizeof(int64_t) * (size_t)a->ndim);
    if (!tensor)
        return nde_scope_fail(s, NDE_ERROR_MEMORY, "to_dlpack: out of memory for a tensor");
    if (!nde_export_begin(&tensor->export, s, "to_dlpack", a, stream, flags)) {
        nde_free(tensor);
        return NULL;
    }
    describe(tensor, a,
             (flags & NDE_READ_ONLY ? DLPACK_FLAG_BITMASK_READ_ONLY : 0) |
                 (flags & NDE_EXPORT_COPY ? DLPACK_FLAG_BITMASK_IS_COPIED : 0));
    return tensor;
}

static exported_tensor *export_array(nde_scope *s, const nde_array *a, int64_t stream, uint32_t flags, bool versioned)
{
    if (!nde_scope_enter(s, "to_dlpack") || !nde_check_array(s, "to_dlpack", a))
        return NULL;
    nde_device *device = nde_is_weak(a) ? &s->engine->cpu : a->storage->device;
    if (!nde_check_exchange(s, "to_dlpack", device, stream, flags, NDE_READ_ONLY | NDE_ASYNC | NDE_EXPORT_COPY))
        return NULL;
    if (!nde_check_untracked(s, "to_dlpack", a))
        return NULL;
    if (a->read_only && !(flags & NDE_EXPORT_COPY))
        flags |= NDE_READ_ONLY;
    if (nde_is_weak(a))
        flags |= NDE_EXPORT_COPY;
    if (!versioned && (flags & NDE_READ_ONLY))
        return nde_scope_fail(s, NDE_ERROR_READ_ONLY, "to_dlpack: an unversioned tensor cannot be marked read-only");

    int64_t mark = s->n_handles;
    if (flags & NDE_EXPORT_COPY)
        a = nde_array_fill(s, "to_dlpack", a, device, a->dtype, a->shape, a->ndim);
    exported_tensor *tensor = a ? share(s, a, stream, flags) : NULL;
    nde_scope_keep_only(s, mark, NULL);
    return tensor;
}

DLManagedTensorVersioned *nde_to_dlpack(nde_scope *s, nde_array *a, int64_t stream, uint32_t flags)
{
    exported_tensor *tensor = export_array(s, a, stream, flags, true);
    return tensor ? &tensor->versioned : NULL;
}

DLManagedTensor *nde_to_dlpack_unversioned(nde_scope *s, nde_array *a, int64_t stream, uint32_t flags)
{
    exported_tensor *tensor = export_array(s, a, stream, flags, false);
    return tensor ? &tensor->unversioned : NULL;
}

void *nde_dlpack_data(const DLManagedTensorVersioned *tensor)
{
    return tensor && tensor->dl_tensor.data ? (char *)tensor->dl_tensor.data + tensor->dl_tensor.byte_offset : NULL;
}
