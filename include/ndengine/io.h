/* Arrays from files, and as text. */
#ifndef NDENGINE_IO_H
#define NDENGINE_IO_H

#include <ndengine/types.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Loads a NumPy .npy file onto the scope's device, with its dtype kept.
 *
 * Takes versions 1 to 3, either byte order and Fortran order. The message of
 * NDE_ERROR_IO, NDE_ERROR_FORMAT or NDE_ERROR_DTYPE names the file and the cause.
 */
nde_array *nde_load_npy(nde_scope *s, const char *path);

/* How many bytes a .npy file has, from its first `size`; -1 on an error. While those are too few to tell, the result is
 * how many to come back with, which is never past the end. So a stream of several arrays can be read one by one:
 *
 *     while ((wanted = nde_npy_size(s, buffer, size)) > (int64_t)size)
 *         ... read up to wanted - size more bytes, or stop at the stream's end ...
 *
 * The result is only what the header claims: let the buffer grow with the bytes that arrive. Arrays of strings, complex
 * numbers and times are measured too, so that they can be passed over; those of records or objects are an error.
 */
int64_t nde_npy_size(nde_scope *s, const void *start, size_t size);

/* Waits for `a` and writes it as NumPy's str() would, leaving out the middle of
 * each long axis of an array of more than 1,000 elements. That still shows up to
 * 6 to the power of its rank.
 *
 * Like snprintf, it writes at most `capacity` bytes, ends them with a NUL, and
 * returns the whole text's length. `buffer` may be NULL if `capacity` is 0.
 */
int64_t nde_format(nde_scope *s, nde_array *a, char *buffer, int64_t capacity);

#ifdef __cplusplus
}
#endif

#endif
