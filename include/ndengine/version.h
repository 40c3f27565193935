/* The version of the headers, and of the library that a program runs with.
 *
 *     #if NDE_VERSION_NUMBER >= NDE_MAKE_VERSION(0, 1, 0)
 *     if (nde_version_number() < NDE_VERSION_NUMBER) { ... an older shared library ... }
 *
 * A later version only adds: a program built with one runs with all that follow.
 */
#ifndef NDENGINE_VERSION_H
#define NDENGINE_VERSION_H

#include <stdint.h>

/* The Makefile and setup.py read these three lines. */
#define NDE_VERSION_MAJOR 0
#define NDE_VERSION_MINOR 1
#define NDE_VERSION_PATCH 0

#define NDE_MAKE_VERSION(major, minor, patch) (1000000 * (major) + 1000 * (minor) + (patch))
#define NDE_VERSION_NUMBER NDE_MAKE_VERSION(NDE_VERSION_MAJOR, NDE_VERSION_MINOR, NDE_VERSION_PATCH)

#define NDE_QUOTE_VERSION_(major, minor, patch) #major "." #minor "." #patch
#define NDE_EXPAND_VERSION_(major, minor, patch) NDE_QUOTE_VERSION_(major, minor, patch)
#define NDE_VERSION NDE_EXPAND_VERSION_(NDE_VERSION_MAJOR, NDE_VERSION_MINOR, NDE_VERSION_PATCH)

#ifdef __cplusplus
extern "C" {
#endif

/* NDE_VERSION as the library was built: "major.minor.patch". */
const char *nde_version(void);

/* The same for NDE_VERSION_NUMBER. */
int32_t nde_version_number(void);

#ifdef __cplusplus
}
#endif

#endif
