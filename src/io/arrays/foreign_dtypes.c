#include "io/arrays/foreign_dtypes.h"

#include "backend/casts.h"

#include <math.h>
#include <string.h>

typedef enum float8_specials {
    LIKE_IEEE,         /* the highest exponent is for infinities and NaNs */
    NAN_AT_ALL_ONES,   /* no infinities */
    NAN_AT_MINUS_ZERO, /* neither infinities nor a negative zero */
} float8_specials;

typedef struct float8 {
    int fraction_bits, bias;
    float8_specials specials;
} float8;

enum { SIGN_BIT = 0x80, MAGNITUDE_BITS = 0x7f, N_CODES = 256 };

static float float8_magnitude(float8 kind, int code)
{
    const int unit = 1 << kind.fraction_bits, exponent = (code & MAGNITUDE_BITS) / unit, fraction = code % unit;
    if (kind.specials == LIKE_IEEE && exponent == MAGNITUDE_BITS / unit)
        return fraction ? NAN : INFINITY;
    if ((kind.specials == NAN_AT_ALL_ONES && (code & MAGNITUDE_BITS) == MAGNITUDE_BITS) ||
        (kind.specials == NAN_AT_MINUS_ZERO && code == SIGN_BIT))
        return NAN;
    return ldexpf((float)(exponent ? unit + fraction : 2 * fraction), exponent - kind.bias - kind.fraction_bits);
}

/* float16 holds each of them exactly. */
static void decode_float8(float8 kind, const unsigned char *items, int64_t count, uint16_t *out)
{
    uint16_t table[N_CODES];
    for (int code = 0; code < N_CODES; code++)
        table[code] = (uint16_t)(nde_float16_from_f32(float8_magnitude(kind, code)) | (code & SIGN_BIT) << 8);
    for (int64_t i = 0; i < count; i++)
        out[i] = table[items[i]];
}

static void decode_e4m3(const unsigned char *items, int64_t count, void *out)
{
    decode_float8((float8){3, 7, NAN_AT_ALL_ONES}, items, count, out);
}

static void decode_e5m2(const unsigned char *items, int64_t count, void *out)
{
    decode_float8((float8){2, 15, LIKE_IEEE}, items, count, out);
}

static void decode_e4m3_fnuz(const unsigned char *items, int64_t count, void *out)
{
    decode_float8((float8){3, 8, NAN_AT_MINUS_ZERO}, items, count, out);
}

static void decode_e5m2_fnuz(const unsigned char *items, int64_t count, void *out)
{
    decode_float8((float8){2, 16, NAN_AT_MINUS_ZERO}, items, count, out);
}

/* Only an exponent, which is float32's. As bits, since 2^-127 is subnormal and the caller's mode may flush it. */
static void decode_e8m0(const unsigned char *items, int64_t count, void *out)
{
    enum { FRACTION_BITS = 23, ONE_HALF = 1 << (FRACTION_BITS - 1) };
    uint32_t *bits = out;
    for (int64_t i = 0; i < count; i++)
        bits[i] = (uint32_t)items[i] << FRACTION_BITS | (items[i] == 0 || items[i] == UINT8_MAX ? ONE_HALF : 0);
}

/* The file does not say which machine's long double it has. NumPy takes it for the reader's own. */
_Static_assert(sizeof(long double) == 16, "it is NumPy's f16");

static void decode_long_double(const unsigned char *items, int64_t count, void *out)
{
    for (int64_t i = 0; i < count; i++) {
        long double value;
        memcpy(&value, items + (size_t)i * sizeof value, sizeof value);
        ((double *)out)[i] = (double)value;
    }
}

static const nde_foreign_dtype foreign_dtypes[] = {
    {NDE_FILE_SAFETENSORS, NDE_FLOAT16, "F8_E4M3", "an 8-bit float", 1, decode_e4m3},
    {NDE_FILE_SAFETENSORS, NDE_FLOAT16, "F8_E5M2", "an 8-bit float", 1, decode_e5m2},
    {NDE_FILE_SAFETENSORS, NDE_FLOAT16, "F8_E4M3FNUZ", "an 8-bit float", 1, decode_e4m3_fnuz},
    {NDE_FILE_SAFETENSORS, NDE_FLOAT16, "F8_E5M2FNUZ", "an 8-bit float", 1, decode_e5m2_fnuz},
    {NDE_FILE_SAFETENSORS, NDE_FLOAT32, "F8_E8M0", "an 8-bit power of two", 1, decode_e8m0},
    {NDE_FILE_NPY, NDE_BFLOAT16, "V2", "two raw bytes, as NumPy saves bfloat16", 2, NULL},
    {NDE_FILE_NPY, NDE_FLOAT16, "f1", "ml_dtypes' float8_e5m2", 1, decode_e5m2},
    {NDE_FILE_NPY, NDE_FLOAT64, "f16", "a long double", sizeof(long double), decode_long_double},
};

const nde_foreign_dtype *nde_find_foreign_dtype(nde_file_format format, const char *code, size_t size)
{
    for (size_t i = 0; i < sizeof foreign_dtypes / sizeof foreign_dtypes[0]; i++) {
        const nde_foreign_dtype *foreign = &foreign_dtypes[i];
        if (foreign->format == format && strlen(foreign->code) == size && memcmp(foreign->code, code, size) == 0)
            return foreign;
    }
    return NULL;
}
