#include "io/onnx/wire.h"

#include <inttypes.h>
#include <pb_decode.h>
#include <string.h>

/* nanopb gives a lone number to the callback in a stream of its own, which has no place for ours. */
static _Thread_local nde_wire *decoding;

void nde_wire_allow(nde_wire *wire, int64_t file_bytes)
{
    enum { GROWTH = 32 };
    wire->bytes_left = nde_saturating_sum(wire->bytes_left, nde_saturating_product(file_bytes, GROWTH));
}

bool nde_wire_spend(nde_wire *wire, int64_t bytes)
{
    if (bytes > wire->bytes_left)
        nde_scope_fail(wire->scope, NDE_ERROR_UNSUPPORTED,
                       "its functions, sparse weights or shared external weights expand to more than the limit");
    else
        wire->bytes_left -= bytes;
    return nde_scope_is_ok(wire->scope);
}

void *nde_wire_allocate(nde_wire *wire, int64_t count, size_t size)
{
    return nde_wire_spend(wire, nde_saturating_product(count, (int64_t)size))
               ? nde_form_allocate(wire->scope, wire->memory, count, size)
               : NULL;
}

void *nde_wire_fail(nde_wire *wire, const nde_file_fault *fault)
{
    if (nde_scope_is_ok(wire->scope)) {
        nde_scope_fail(wire->scope, fault->status, "%s", fault->cause);
        wire->scope->error.system_error = fault->system_error;
    }
    return NULL;
}

static bool read_through_window(pb_istream_t *stream, pb_byte_t *out, size_t count)
{
    nde_wire *wire = stream->state;
    while (count > 0) {
        if (wire->position < wire->window_start || wire->position >= wire->window_start + wire->window_size) {
            nde_file_fault fault;
            const int64_t size = nde_clamp(wire->file->bytes - wire->position, 1, sizeof wire->window);
            wire->window_size = 0;
            if (!nde_input_file_read(wire->file, wire->position, wire->window, size, &fault))
                return nde_wire_fail(wire, &fault);
            wire->window_start = wire->position;
            wire->window_size = size;
        }
        const int64_t at = wire->position - wire->window_start;
        const size_t size = (size_t)nde_lesser((int64_t)count, wire->window_size - at);
        if (!nde_wire_spend(wire, (int64_t)size))
            return false;
        memcpy(out, wire->window + at, size);
        wire->position += (int64_t)size;
        out += size;
        count -= size;
    }
    return true;
}

static pb_istream_t stream_of(nde_wire *wire, const nde_wire_span *span)
{
    if (span->offset < 0)
        return pb_istream_from_buffer(span->bytes, (size_t)span->size);
    wire->position = span->offset;
    return (pb_istream_t){.callback = read_through_window, .state = wire, .bytes_left = (size_t)span->size};
}

bool nde_note_span(pb_istream_t *istream, pb_ostream_t *ostream, const pb_field_t *field)
{
    enum { MOST_VALUES = 1 << 24 };
    (void)ostream;
    nde_wire *wire = decoding;
    nde_wire_spans *spans = field->pData;
    const bool is_in_file = istream->callback == read_through_window;
    if (spans->count == MOST_VALUES)
        return nde_scope_fail(wire->scope, NDE_ERROR_UNSUPPORTED, "a field is repeated over %d times", MOST_VALUES);
    nde_wire_span *span = nde_wire_allocate(wire, 1, sizeof *span + (is_in_file ? 0 : istream->bytes_left));
    if (!span)
        return false;
    span->offset = is_in_file ? wire->position : -1;
    span->size = (int64_t)istream->bytes_left;
    *(spans->last ? &spans->last->next : &spans->first) = span;
    spans->last = span;
    spans->count++;
    if (!is_in_file)
        return pb_read(istream, span->bytes, istream->bytes_left);
    wire->position += span->size;
    istream->bytes_left = 0;
    return true;
}

static bool refuse_damage(nde_wire *wire, const char *cause)
{
    return nde_scope_fail(wire->scope, NDE_ERROR_FORMAT, "the file is damaged or cut short, near byte %" PRId64 " (%s)",
                          wire->position, cause);
}

static bool open_span(nde_wire *wire, const nde_wire_span *span, pb_istream_t *stream)
{
    *stream = stream_of(wire, span);
    return nde_scope_is_ok(wire->scope) && (span->offset >= 0 || refuse_damage(wire, "wrong wire type"));
}

bool nde_wire_decode(nde_wire *wire, const nde_wire_span *span, const pb_msgdesc_t *fields, void *message, size_t size)
{
    pb_istream_t stream;
    memset(message, 0, size);
    decoding = wire;
    /* Every default is zero, but for those of enums, which we do not rely on. */
    if (open_span(wire, span, &stream) && nde_wire_spend(wire, (int64_t)size / 4) &&
        !pb_decode_ex(&stream, fields, message, PB_DECODE_NOINIT))
        refuse_damage(wire, PB_GET_ERROR(&stream));
    return nde_scope_is_ok(wire->scope);
}

const char *nde_wire_string(nde_wire *wire, const nde_wire_span *span)
{
    pb_istream_t stream;
    char *text = span && open_span(wire, span, &stream) ? nde_wire_allocate(wire, span->size + 1, 1) : NULL;
    if (!text || !pb_read(&stream, (pb_byte_t *)text, (size_t)span->size))
        return "";
    if ((int64_t)strlen(text) == span->size)
        return text;
    char *spelled = nde_wire_allocate(wire, 2 * span->size + 1, 1), *end = spelled;
    for (int64_t i = 0; spelled && i < span->size; i++)
        end = text[i] ? mempcpy(end, &text[i], 1) : stpcpy(end, "\xc0\x80");
    return spelled ? spelled : "";
}

int64_t nde_wire_numbers(nde_wire *wire, const nde_wire_spans *spans, nde_number_kind kind, void *items,
                         size_t item_size, int64_t capacity)
{
    int64_t count = 0;
    for (const nde_wire_span *span = spans->first; span && nde_scope_is_ok(wire->scope); span = span->next)
        for (pb_istream_t stream = stream_of(wire, span); stream.bytes_left > 0; count++) {
            uint64_t number = 0;
            if (!(kind == NDE_VARINTS ? pb_decode_varint(&stream, &number)
                                      : pb_read(&stream, (pb_byte_t *)&number, kind))) {
                refuse_damage(wire, PB_GET_ERROR(&stream));
                break;
            }
            if (count < capacity)
                memcpy((char *)items + (size_t)count * item_size, &number, item_size);
        }
    return nde_scope_is_ok(wire->scope) ? count : -1;
}
