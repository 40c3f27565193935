/* Pooling, padding and resizing. */
#ifndef NDENGINE_IMAGES_H
#define NDENGINE_IMAGES_H

#include <ndengine/types.h>

#ifdef __cplusplus
extern "C" {
#endif

#ifdef __cplusplus
}
#endif

#endif
