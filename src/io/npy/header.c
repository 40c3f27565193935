#include "io/npy/header.h"

#include "base/alloc.h"
#include "base/integers.h"
#include "io/stream/detect_lookalike.h"

#include <inttypes.h>
#include <string.h>

static const char magic[] = NDE_NPY_MAGIC;
enum { MAGIC_BYTES = sizeof magic - 1, VERSION_BYTES = 2 };

/* A dtype that we have, at the highest rank, needs less than 1 KiB. */
enum { MAX_HEADER_BYTES = 1 << 20 };

static const struct type_code {
    const char *code;
    nde_dtype dtype;
} type_codes[] = {
    {"b1", NDE_BOOL},    {"?", NDE_BOOL},     {"i1", NDE_INT8},    {"i2", NDE_INT16},     {"i4", NDE_INT32},
    {"i8", NDE_INT64},   {"u1", NDE_UINT8},   {"u2", NDE_UINT16},  {"u4", NDE_UINT32},    {"u8", NDE_UINT64},
    {"f2", NDE_FLOAT16}, {"f4", NDE_FLOAT32}, {"f8", NDE_FLOAT64}, {"c8", NDE_COMPLEX64}, {"c16", NDE_COMPLEX128},
};

typedef struct npy_preamble {
    int64_t header_offset;
    int64_t header_bytes; /* the elements come next */
} npy_preamble;

typedef struct span {
    const char *start;
    size_t size;
} span;

typedef struct parser {
    const char *next, *end;
    nde_stored_array *stored;
    nde_file_fault *fault;
    int64_t *item_bytes; /* if only the size is wanted: for a dtype that cannot be loaded, which then counts as bytes */
} parser;

static bool refuse_magic(const char *start, size_t size, nde_file_fault *fault)
{
    const char *lookalike = nde_describe_lookalike(start, size);
    if (lookalike)
        return nde_file_fail(fault, NDE_ERROR_FORMAT, "not a .npy file, but %s", lookalike);
    return nde_file_fail(fault, NDE_ERROR_FORMAT, "not a .npy file: wrong magic \"%s\"",
                         nde_excerpt_of(start, size < MAGIC_BYTES ? size : MAGIC_BYTES).text);
}

/* `start` is the first NDE_LOOKALIKE_BYTES of the file, or all of a shorter one.
 * On success, the header lies inside the file. */
static bool parse_preamble(const char *start, size_t size, int64_t file_bytes, npy_preamble *preamble,
                           nde_file_fault *fault)
{
    if (memcmp(start, magic, size < MAGIC_BYTES ? size : MAGIC_BYTES) != 0)
        return refuse_magic(start, size, fault);
    if (size < MAGIC_BYTES + VERSION_BYTES)
        return nde_file_fail_cut(fault, file_bytes, "its header");

    const unsigned char *version = (const unsigned char *)start + MAGIC_BYTES;
    if (version[0] < 1 || version[0] > 3 || version[1] != 0)
        return nde_file_fail(fault, NDE_ERROR_FORMAT, "unsupported .npy version %d.%d", version[0], version[1]);

    int length_bytes = version[0] == 1 ? 2 : 4;
    *preamble = (npy_preamble){.header_offset = MAGIC_BYTES + VERSION_BYTES + length_bytes};
    if ((int64_t)size < preamble->header_offset)
        return nde_file_fail_cut(fault, file_bytes, "its header");
    for (int i = 0; i < length_bytes; i++)
        preamble->header_bytes |= (int64_t)version[VERSION_BYTES + i] << (8 * i);

    if (preamble->header_bytes > file_bytes - preamble->header_offset)
        return nde_file_fail_cut(fault, file_bytes, "its header");
    if (preamble->header_bytes > MAX_HEADER_BYTES)
        return nde_file_fail(fault, NDE_ERROR_FORMAT, "bad header: %" PRId64 " bytes, over the limit of %d",
                             preamble->header_bytes, MAX_HEADER_BYTES);
    return true;
}

static bool span_is(span text, const char *word)
{
    return text.size == strlen(word) && memcmp(text.start, word, text.size) == 0;
}

static bool is_one_of(char c, const char *choices)
{
    return c && strchr(choices, c);
}

static bool next_is_one_of(const parser *p, const char *choices)
{
    return p->next < p->end && is_one_of(*p->next, choices);
}

static void skip_blanks(parser *p)
{
    while (next_is_one_of(p, " \t\r\n"))
        p->next++;
}

static bool accept_token(parser *p, const char *token)
{
    skip_blanks(p);
    size_t size = strlen(token);
    if ((size_t)(p->end - p->next) < size || memcmp(p->next, token, size) != 0)
        return false;
    p->next += size;
    return true;
}

static bool expected(parser *p, const char *wanted)
{
    size_t left = (size_t)(p->end - p->next);
    while (left > 0 && is_one_of(p->next[left - 1], " \n"))
        left--;
    if (left == 0)
        return nde_file_fail(p->fault, NDE_ERROR_FORMAT, "bad header: expected %s at its end", wanted);
    return nde_file_fail(p->fault, NDE_ERROR_FORMAT, "bad header: expected %s at \"%s\"", wanted,
                         nde_excerpt_of(p->next, left).text);
}

/* No key or dtype of ours needs an escape sequence, so none is decoded. */
static bool parse_string(parser *p, span *string)
{
    accept_token(p, "u"); /* Python 2's unicode */
    const char *closing =
        next_is_one_of(p, "'\"") ? memchr(p->next + 1, *p->next, (size_t)(p->end - p->next - 1)) : NULL;
    if (!closing)
        return expected(p, "a string");
    *string = (span){p->next + 1, (size_t)(closing - p->next - 1)};
    p->next = closing + 1;
    return true;
}

/* Of strings, raw bytes, long complex numbers and times, as in "U5" or "M8[D]". -1 for any other. */
static int64_t bytes_of_other_item(span code)
{
    if (code.size < 2 || !is_one_of(code.start[0], "USVcMm") || !is_one_of(code.start[1], "0123456789"))
        return -1;
    int64_t count = 0;
    for (size_t i = 1; i < code.size && is_one_of(code.start[i], "0123456789"); i++)
        count = nde_saturating_sum(nde_saturating_product(count, 10), code.start[i] - '0');
    return nde_saturating_product(count, code.start[0] == 'U' ? 4 : 1);
}

static bool parse_descr(parser *p)
{
    if (accept_token(p, "[") || accept_token(p, "("))
        return nde_file_fail(p->fault, NDE_ERROR_DTYPE, "unsupported dtype: structured records");
    span descr = {"", 0};
    if (!parse_string(p, &descr))
        return false;

    span code = descr;
    if (code.size > 0 && is_one_of(*code.start, "<>|=")) {
        p->stored->order_mark = *code.start;
        p->stored->swapped = *code.start == '>';
        code = (span){code.start + 1, code.size - 1};
    }
    for (size_t i = 0; i < sizeof type_codes / sizeof type_codes[0]; i++) {
        if (span_is(code, type_codes[i].code)) {
            p->stored->dtype = type_codes[i].dtype;
            return true;
        }
    }
    if (nde_stored_array_set_foreign(p->stored, NDE_FILE_NPY, code.start, code.size))
        return true;
    if (p->item_bytes && (*p->item_bytes = bytes_of_other_item(code)) >= 0) {
        p->stored->dtype = NDE_UINT8;
        return true;
    }
    if (code.size > 0 && *code.start == 'O')
        return nde_file_fail(p->fault, NDE_ERROR_DTYPE, "it holds pickled objects, which are never loaded");
    return nde_file_fail(p->fault, NDE_ERROR_DTYPE, "unsupported dtype '%s'",
                         nde_excerpt_of(descr.start, descr.size).text);
}

static bool parse_fortran_order(parser *p)
{
    p->stored->fortran_order = accept_token(p, "True");
    return p->stored->fortran_order || accept_token(p, "False") || expected(p, "True or False");
}

static bool parse_extent(parser *p, int64_t *extent)
{
    static const char digits[] = "0123456789";
    skip_blanks(p);
    if (!next_is_one_of(p, digits))
        return expected(p, "an extent of 0 or more");
    for (*extent = 0; next_is_one_of(p, digits); p->next++)
        if (__builtin_mul_overflow(*extent, 10, extent) || __builtin_add_overflow(*extent, *p->next - '0', extent))
            return nde_file_fail_overflow(p->fault);
    if (next_is_one_of(p, "L")) /* Python 2's long */
        p->next++;
    return true;
}

static bool parse_shape(parser *p)
{
    nde_stored_array *stored = p->stored;
    if (!accept_token(p, "("))
        return expected(p, "a tuple");
    while (!accept_token(p, ")")) {
        int64_t extent = 0;
        if (!parse_extent(p, &extent))
            return false;
        if (stored->ndim == NDE_MAX_NDIM)
            return nde_file_fail_rank(p->fault);
        stored->shape[stored->ndim++] = extent;
        /* In Python, (3) is a number. */
        if (!accept_token(p, ","))
            return (stored->ndim > 1 && accept_token(p, ")")) || expected(p, "a comma");
    }
    return true;
}

static const struct entry {
    const char *key;
    bool (*parse_value)(parser *p);
} entries[] = {{"descr", parse_descr}, {"fortran_order", parse_fortran_order}, {"shape", parse_shape}};
enum { N_ENTRIES = sizeof entries / sizeof entries[0] };

static bool parse_entry(parser *p, bool seen[N_ENTRIES])
{
    span key = {"", 0};
    if (!parse_string(p, &key))
        return false;
    if (!accept_token(p, ":"))
        return expected(p, "a colon");
    for (int i = 0; i < N_ENTRIES; i++) {
        if (!span_is(key, entries[i].key))
            continue;
        if (seen[i])
            return nde_file_fail(p->fault, NDE_ERROR_FORMAT, "bad header: '%s' is repeated", entries[i].key);
        seen[i] = true;
        return entries[i].parse_value(p);
    }
    return nde_file_fail(p->fault, NDE_ERROR_FORMAT, "bad header: unknown key '%s'",
                         nde_excerpt_of(key.start, key.size).text);
}

static bool parse_dict(parser *p)
{
    bool seen[N_ENTRIES] = {false};
    if (!accept_token(p, "{"))
        return expected(p, "a dict");
    for (bool may_continue = true; !accept_token(p, "}"); may_continue = accept_token(p, ",")) {
        if (!may_continue)
            return expected(p, "a comma or a closing brace");
        if (!parse_entry(p, seen))
            return false;
    }
    skip_blanks(p);
    if (p->next != p->end)
        return expected(p, "only padding");
    for (int i = 0; i < N_ENTRIES; i++)
        if (!seen[i])
            return nde_file_fail(p->fault, NDE_ERROR_FORMAT, "bad header: '%s' is missing", entries[i].key);
    return true;
}

/* Reads each byte once and in order, since the source may be a stream. */
static bool read_dict(const nde_source *source, const char *start, int64_t start_bytes, nde_stored_array *stored,
                      int64_t dict_offset, nde_file_fault *fault)
{
    int64_t end = stored->offset;
    if (end <= start_bytes)
        return parse_dict(&(parser){start + dict_offset, start + end, stored, fault, NULL});
    char *text = nde_malloc((size_t)end);
    if (!text)
        return nde_file_fail_memory(fault);
    memcpy(text, start, (size_t)start_bytes);
    bool ok = source->read(source->context, start_bytes, text + start_bytes, end - start_bytes, fault) &&
              parse_dict(&(parser){text + dict_offset, text + end, stored, fault, NULL});
    nde_free(text);
    return ok;
}

bool nde_npy_read_header(const nde_source *source, nde_stored_array *stored, nde_file_fault *fault)
{
    *stored = (nde_stored_array){.shape = stored->shape};
    char start[NDE_LOOKALIKE_BYTES];
    int64_t start_bytes = nde_lesser(source->bytes, sizeof start);
    npy_preamble preamble = {0};
    if (!source->read(source->context, 0, start, start_bytes, fault) ||
        !parse_preamble(start, (size_t)start_bytes, source->bytes, &preamble, fault))
        return false;
    stored->offset = preamble.header_offset + preamble.header_bytes;
    return read_dict(source, start, start_bytes, stored, preamble.header_offset, fault) &&
           nde_stored_array_measure(stored, fault) && nde_stored_array_check_room(stored, source->bytes, fault);
}

int64_t nde_npy_measure(const char *start, int64_t size, nde_file_fault *fault)
{
    enum { LONGEST_PREAMBLE = MAGIC_BYTES + VERSION_BYTES + sizeof(uint32_t) };
    if (size < LONGEST_PREAMBLE)
        return LONGEST_PREAMBLE;
    npy_preamble preamble = {0};
    if (!parse_preamble(start, (size_t)nde_lesser(size, NDE_LOOKALIKE_BYTES), INT64_MAX, &preamble, fault))
        return -1;
    nde_stored_array stored = {.shape = (int64_t[NDE_MAX_NDIM]){0},
                               .offset = preamble.header_offset + preamble.header_bytes};
    if (size < stored.offset)
        return stored.offset;
    int64_t item_bytes = 1;
    if (!parse_dict(&(parser){start + preamble.header_offset, start + stored.offset, &stored, fault, &item_bytes}) ||
        !nde_stored_array_measure(&stored, fault))
        return -1;
    return nde_saturating_sum(stored.offset, nde_saturating_product(stored.bytes, item_bytes));
}

const char *nde_npy_type_code(nde_dtype dtype)
{
    for (size_t i = 0; i < sizeof type_codes / sizeof type_codes[0]; i++)
        if (type_codes[i].dtype == dtype)
            return type_codes[i].code;
    return NULL;
}
