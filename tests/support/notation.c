#include "support/notation.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_ELEMENTS = 128 };

typedef struct reader {
    const char *text, *at;
} reader;

static void require(const reader *r, bool condition)
{
    if (!condition)
        ck_abort_msg("cannot parse \"%s\" at \"%s\"", r->text, r->at);
}

static bool skip(reader *r, const char *token)
{
    r->at += strspn(r->at, " ");
    bool found = strncmp(r->at, token, strlen(token)) == 0;
    r->at += found ? strlen(token) : 0;
    return found;
}

static size_t word_length(const char *at)
{
    return strspn(at, "abcdefghijklmnopqrstuvwxyz0123456789_");
}

static void read_word(reader *r, char *word)
{
    size_t length = word_length(r->at);
    require(r, length > 0 && length < MAX_WORD);
    memcpy(word, r->at, length);
    word[length] = '\0';
    r->at += length;
}

static number read_number(reader *r)
{
    if (skip(r, "none"))
        return NDE_NONE;
    char *end;
    number x = strtold(r->at, &end);
    require(r, end != r->at);
    r->at = end;
    return x;
}

/* Sets `dtype` to what such a Python number has on its own. */
static number read_scalar(reader *r, nde_dtype *dtype)
{
    *dtype = NDE_BOOL;
    if (skip(r, "true"))
        return 1;
    if (skip(r, "false"))
        return 0;
    const char *start = r->at;
    number x = read_number(r);
    bool whole = isfinite(x) && !memchr(start, '.', (size_t)(r->at - start));
    *dtype = !whole ? NDE_FLOAT64 : x > INT64_MAX ? NDE_UINT64 : NDE_INT64;
    return x;
}

static nde_dtype read_dtype(reader *r)
{
    static const char *const names[N_DTYPES] = {
        [NDE_BOOL] = "b",      [NDE_INT8] = "i8",     [NDE_INT16] = "i16",     [NDE_INT32] = "i32",
        [NDE_INT64] = "i64",   [NDE_UINT8] = "u8",    [NDE_UINT16] = "u16",    [NDE_UINT32] = "u32",
        [NDE_UINT64] = "u64",  [NDE_FLOAT16] = "f16", [NDE_BFLOAT16] = "bf16", [NDE_FLOAT32] = "f32",
        [NDE_FLOAT64] = "f64",
    };
    skip(r, "");
    for (nde_dtype dtype = 0; dtype < N_DTYPES; dtype++)
        if (word_length(r->at) == strlen(names[dtype]) && skip(r, names[dtype]))
            return dtype;
    return NO_DTYPE;
}

static int32_t read_list(reader *r, const char *closer, int64_t *items)
{
    int32_t count = 0;
    while (!skip(r, closer)) {
        require(r, count < MAX_LIST);
        items[count++] = (int64_t)read_number(r);
    }
    return count;
}

typedef struct nest {
    int64_t shape[MAX_LIST], count;
    int32_t ndim;
    number items[MAX_ELEMENTS];
} nest;

static void read_nested(reader *r, nest *n, int32_t depth)
{
    int64_t extent = 0;
    for (; !skip(r, "]"); extent++) {
        require(r, n->count < MAX_ELEMENTS);
        if (skip(r, "["))
            read_nested(r, n, depth + 1);
        else
            n->items[n->count++] = read_number(r);
    }
    n->shape[depth] = extent;
    n->ndim = n->ndim > depth ? n->ndim : depth + 1;
}

static operand read_operand(reader *r)
{
    nde_dtype dtype = read_dtype(r);
    if (dtype == NO_DTYPE) {
        number x = read_scalar(r, &dtype);
        return (operand){listed_values(dtype, &x, NDE_SCALAR), true};
    }
    int64_t shape[MAX_LIST];
    int32_t ndim = skip(r, "<") ? read_list(r, ">", shape) : -1;
    nest n = {.count = 0};
    require(r, skip(r, "["));
    read_nested(r, &n, 0);
    values v = ndim < 0 ? listed_values(dtype, n.items, n.shape, n.ndim) : listed_values(dtype, n.items, shape, ndim);
    require(r, v.size == n.count);
    return (operand){v, false};
}

static int64_t read_bound(reader *r)
{
    return *r->at && strchr("-0123456789", *r->at) ? (int64_t)read_number(r) : NDE_NONE;
}

static void read_index_item(reader *r, int64_t item[4])
{
    item[0] = skip(r, "new") ? NDE_INDEX_NEW_AXIS : skip(r, "...") ? NDE_INDEX_ELLIPSIS : 0;
    if (item[0] == 0 && skip(r, "by"))
        item[0] = NDE_INDEX_ARRAY;
    if (item[0] != 0)
        return;
    item[1] = read_bound(r);
    item[0] = *r->at == ':' ? NDE_INDEX_SLICE : NDE_INDEX_INTEGER;
    for (int i = 2; i < 4 && item[0] == NDE_INDEX_SLICE; i++) {
        r->at += *r->at == ':';
        item[i] = read_bound(r);
    }
}

static void read_attribute(reader *r, nde_attribute *a, int64_t *list)
{
    nde_dtype dtype = read_dtype(r);
    a->type = NDE_ATTRIBUTE_INTS;
    if (dtype != NO_DTYPE) {
        a->type = NDE_ATTRIBUTE_DTYPE;
        a->integer = dtype;
    } else if (skip(r, "all")) {
        a->count = -1;
    } else if (skip(r, "(")) {
        a->integers = list;
        a->count = read_list(r, ")", list);
    } else if (skip(r, "{")) {
        for (a->integers = list; !skip(r, "}"); a->count += 4) {
            require(r, a->count < MAX_LIST);
            read_index_item(r, list + a->count);
        }
    } else {
        number x = read_scalar(r, &dtype);
        a->type = dtype == NDE_BOOL ? NDE_ATTRIBUTE_BOOL : is_float(dtype) ? NDE_ATTRIBUTE_FLOAT : NDE_ATTRIBUTE_INT;
        if (is_float(dtype))
            a->real = (double)x;
        else
            a->integer = (int64_t)integer_bits(x);
    }
}

void parse_call(const char *text, written_call *call)
{
    reader r = {text, text};
    memset(call, 0, sizeof *call);
    call->by_name_only = skip(&r, "@");
    read_word(&r, call->name);
    require(&r, skip(&r, "("));
    for (; !skip(&r, ")"); skip(&r, ",")) {
        int32_t i = call->n_attributes;
        require(&r, call->n_inputs < MAX_OPERANDS && i < MAX_ATTRIBUTES);
        if (r.at[word_length(r.at)] != '=') {
            call->inputs[call->n_inputs++] = read_operand(&r);
            continue;
        }
        read_word(&r, call->attribute_names[i]);
        skip(&r, "=");
        call->attributes[i].name = call->attribute_names[i];
        read_attribute(&r, &call->attributes[i], call->lists[i]);
        call->n_attributes++;
    }
    require(&r, *r.at == '\0');
}

int32_t parse_operands(const char *text, operand *operands)
{
    reader r = {text, text};
    int32_t count = 0;
    for (; *r.at; skip(&r, ",")) {
        require(&r, count < MAX_OPERANDS);
        operands[count++] = read_operand(&r);
    }
    return count;
}

void free_operands(operand *operands, int32_t count)
{
    for (int32_t i = 0; i < count; i++)
        free_values(&operands[i].values);
}

nde_array *operand_array(nde_scope *s, const operand *x)
{
    if (!x->weak)
        return to_array(s, &x->values);
    number value = x->values.at[0];
    switch (x->values.dtype) {
    case NDE_BOOL:
        return nde_bool(s, value != 0);
    case NDE_INT64:
        return nde_int(s, (int64_t)value);
    case NDE_UINT64:
        return nde_uint(s, (uint64_t)value);
    default:
        return nde_float(s, (double)value);
    }
}

nde_array *written(nde_scope *s, const char *text)
{
    operand x = read_operand(&(reader){text, text});
    nde_array *a = operand_array(s, &x);
    free_operands(&x, 1);
    return a;
}

void expect_named_written(nde_scope *s, const char *name, nde_array *got, const char *text)
{
    operand want = read_operand(&(reader){text, text});
    expect_values(s, got, &want.values, EXACTLY, "%s", name);
    free_operands(&want, 1);
}
