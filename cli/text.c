#include "cli.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

/* The marks that turn a line's direction count as printable, but can disguise a name. */
static bool is_harmless(wchar_t c)
{
    const bool is_mark =
        c == 0x61c || c == 0x200e || c == 0x200f || (c >= 0x2028 && c <= 0x202e) || (c >= 0x2066 && c <= 0x206f);
    return wcwidth(c) >= 0 && !is_mark;
}

static int escape(FILE *stream, const char *text, size_t most, bool escapes_backslash)
{
    int columns = 0;
    size_t size = strlen(text), done = 0;
    while (done < size && done < most) {
        wchar_t c = 0;
        size_t taken = mbrtowc(&c, text + done, size - done, &(mbstate_t){0});
        char piece[8] = "";
        if (taken <= 4 && is_harmless(c) && !(c == '\\' && escapes_backslash)) {
            memcpy(piece, text + done, taken);
            columns += wcwidth(c);
        } else {
            bool is_nul = strncmp(text + done, "\xc0\x80", 2) == 0;
            taken = is_nul ? 2 : 1;
            columns += text[done] == '\\'
                           ? snprintf(piece, sizeof piece, "\\\\")
                           : snprintf(piece, sizeof piece, "\\x%02x", is_nul ? 0 : (unsigned char)text[done]);
        }
        if (stream)
            fputs(piece, stream);
        done += taken;
    }
    return columns;
}

int print_escaped(FILE *stream, const char *text, size_t most)
{
    return escape(stream, text, most, true);
}

int widen_column(int width, const char *name)
{
    enum { WIDEST_COLUMN = 72 };
    int needed = print_escaped(NULL, name, SIZE_MAX);
    return needed > width && needed <= WIDEST_COLUMN ? needed : width;
}

void print_column(const char *name, int width)
{
    int used = print_escaped(stdout, name, SIZE_MAX);
    printf("%*s  ", used < width ? width - used : 0, "");
}

/* The library's messages have their names escaped already, but not their paths. */
int complain(const char *format, ...)
{
    char text[1 << 13];
    va_list values;
    va_start(values, format);
    vsnprintf(text, sizeof text, format, values);
    va_end(values);
    fputs("nde: ", stderr);
    escape(stderr, text, SIZE_MAX, false);
    fputc('\n', stderr);
    return EXIT_FAILURE;
}

int64_t parse_number(const char *text, size_t length)
{
    enum { MOST_DIGITS = 18 };
    return length > 0 && length <= MOST_DIGITS && strspn(text, "0123456789") == length ? strtoll(text, NULL, 10) : -1;
}

short_text spell_shape(const int64_t *shape, int32_t ndim)
{
    short_text out = {"("};
    size_t used = 1;
    for (int32_t axis = 0; axis < ndim; axis++)
        used += (size_t)snprintf(out.text + used, sizeof out.text - used, "%s%" PRId64, axis ? ", " : "", shape[axis]);
    snprintf(out.text + used, sizeof out.text - used, "%s)", ndim == 1 ? "," : "");
    return out;
}

short_text spell_bytes(int64_t bytes)
{
    static const char prefixes[] = "KMGTPE";
    short_text out;
    double amount = (double)bytes;
    int n_steps = 0;
    for (; amount >= 1024; n_steps++)
        amount /= 1024;
    if (n_steps == 0)
        snprintf(out.text, sizeof out.text, "%" PRId64 " B", bytes);
    else
        snprintf(out.text, sizeof out.text, "%.1f %ciB", amount, prefixes[n_steps - 1]);
    return out;
}

short_text spell_seconds(double seconds)
{
    const char *unit = seconds < 999.5e-6 ? "us" : seconds < 999.5e-3 ? "ms" : "s";
    double amount = seconds * (*unit == 'u' ? 1e6 : *unit == 'm' ? 1e3 : 1);
    short_text out;
    snprintf(out.text, sizeof out.text, "%.*f %s", amount < 9.995 ? 2 : amount < 99.95 ? 1 : 0, amount, unit);
    return out;
}

const char *spell_layout(nde_sparse_layout layout)
{
    return layout == NDE_CSR ? "  csr" : layout == NDE_CSC ? "  csc" : layout == NDE_ROW_SPARSE ? "  row_sparse" : "";
}
