/* Recurrent layers. */
#ifndef NDENGINE_RECURRENT_H
#define NDENGINE_RECURRENT_H

#include <ndengine/types.h>

#ifdef __cplusplus
extern "C" {
#endif

#ifdef __cplusplus
}
#endif

#endif
