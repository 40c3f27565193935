/* Discrete Fourier transforms: the array API standard's fft extension.
 *
 *     nde_array *spectrum = nde_rfft(s, signal, NDE_NONE, -1, NDE_FFT_BACKWARD);
 *     nde_array *smooth = nde_irfft(s, nde_multiply(s, spectrum, gains), length, -1, NDE_FFT_BACKWARD);
 *
 * Any length takes a time of the order of n log n. float32, complex64 and the 16-bit floats are computed in float32,
 * and all else in float64. The error is a few units of that precision, relative to the largest result of a line. A NaN
 * or an infinity spreads through its own line, and no other.
 *
 * `n` is the length of the signal, to which x is cut or padded with zeros; NDE_NONE takes it from x. A length below 1,
 * a bad axis or a bad norm is NDE_ERROR_ARGUMENT. */
#ifndef NDENGINE_FFT_H
#define NDENGINE_FFT_H

#include <ndengine/types.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Which direction is divided by the length. With ORTHO, both are by its square root. */
typedef int32_t nde_fft_norm;
enum { NDE_FFT_BACKWARD = 0, NDE_FFT_ORTHO = 1, NDE_FFT_FORWARD = 2 };

/* ---- Along one axis ---- */

/* Point k of the result is the sum of x[j] * exp(-2 pi i j k / n), or for the inverse of exp(+...). x may be real. */
nde_array *nde_fft(nde_scope *s, nde_array *x, int64_t n, int64_t axis, nde_fft_norm norm);
nde_array *nde_ifft(nde_scope *s, nde_array *x, int64_t n, int64_t axis, nde_fft_norm norm);

/* The first n / 2 + 1 points of nde_fft, which the others mirror. A complex x is NDE_ERROR_DTYPE. */
nde_array *nde_rfft(nde_scope *s, nde_array *x, int64_t n, int64_t axis, nde_fft_norm norm);

/* The n reals whose nde_rfft is x. By default n is 2 * (x's extent - 1), so an odd one must be given. The imaginary
 * parts of the first point, and of the middle one of an even n, are ignored. */
nde_array *nde_irfft(nde_scope *s, nde_array *x, int64_t n, int64_t axis, nde_fft_norm norm);

/* The same two for a symmetric signal and its real spectrum: nde_hfft takes what nde_irfft does, and goes forwards. */
nde_array *nde_hfft(nde_scope *s, nde_array *x, int64_t n, int64_t axis, nde_fft_norm norm);
nde_array *nde_ihfft(nde_scope *s, nde_array *x, int64_t n, int64_t axis, nde_fft_norm norm);

/* ---- Along several axes, none of them twice ----
 *
 * `sizes` has an n for each axis, in which -1 is x's extent; or it is NULL, 0. NDE_ALL_AXES means the last n_sizes if
 * there are sizes. The last axis in the list is the one that is halved for reals. */

nde_array *nde_fftn(nde_scope *s, nde_array *x, const int64_t *sizes, int32_t n_sizes, const int64_t *axes,
                    int32_t n_axes, nde_fft_norm norm);
nde_array *nde_ifftn(nde_scope *s, nde_array *x, const int64_t *sizes, int32_t n_sizes, const int64_t *axes,
                     int32_t n_axes, nde_fft_norm norm);
nde_array *nde_rfftn(nde_scope *s, nde_array *x, const int64_t *sizes, int32_t n_sizes, const int64_t *axes,
                     int32_t n_axes, nde_fft_norm norm);
nde_array *nde_irfftn(nde_scope *s, nde_array *x, const int64_t *sizes, int32_t n_sizes, const int64_t *axes,
                      int32_t n_axes, nde_fft_norm norm);

/* ---- In real arrays ---- */

/* ONNX's DFT, which has a gradient. x's last axis holds a real part, or that and an imaginary one, and `axis` is
 * another. The result's last extent is 2. `onesided` makes it nde_rfft, or with `inverse` nde_irfft, whose last extent
 * is 1. x is a float, and the result has its dtype. */
nde_array *nde_dft(nde_scope *s, nde_array *x, int64_t n, int64_t axis, bool inverse, bool onesided, nde_fft_norm norm);

/* ---- Frequencies ---- */

/* The frequency of each point of a transform of n samples that are `spacing` apart, in a float dtype. */
nde_array *nde_fftfreq(nde_scope *s, int64_t n, double spacing, nde_dtype dtype);
nde_array *nde_rfftfreq(nde_scope *s, int64_t n, double spacing, nde_dtype dtype);

/* A copy, rolled so that frequency 0 is in the middle of each axis; and back. */
nde_array *nde_fftshift(nde_scope *s, nde_array *x, const int64_t *axes, int32_t n_axes);
nde_array *nde_ifftshift(nde_scope *s, nde_array *x, const int64_t *axes, int32_t n_axes);

#ifdef __cplusplus
}
#endif

#endif
