/* Listing devices. */
#ifndef NDENGINE_DEVICE_H
#define NDENGINE_DEVICE_H

#include <ndengine/types.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct nde_device_info {
    size_t size;
    int64_t memory_bytes;
    int32_t compute_capability; /* 90 for sm_90; 0 for the CPU */
    int32_t driver_version;     /* the newest CUDA that the driver runs, 13000 for 13.0; 0 for the CPU */
    char name[256];
} nde_device_info;

/* How many devices of a type there are; their ids count from 0. A missing CUDA driver is no error
 * here, and gives 0. Asking about device 0 then says what is missing. */
int32_t nde_device_count(nde_scope *s, nde_device_type device);

/* Set info->size first. */
nde_status nde_get_device_info(nde_scope *s, nde_device_type device, int32_t device_id, nde_device_info *info);

/* Lines for a person: each device, which CUDA libraries were found and chosen and why, and what to install if one is
 * missing. As snprintf does, it returns the whole text's length, and writes as much as fits with a terminator; `text`
 * may be NULL if `capacity` is 0. -1 on an error, which a missing library is not. */
int64_t nde_describe_devices(nde_scope *s, char *text, size_t capacity);

#ifdef __cplusplus
}
#endif

#endif
