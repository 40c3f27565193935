/* Finds the kernels in a source text, because only a template that names one can learn its parameter's size. */
#include "toolchain.h"

#include <ctype.h>
#include <string.h>

/* An identifier, a number, a string or one other character. Empty at the end of the text. */
typedef struct {
    const char *text;
    int length;
} token;

static bool is_word_character(char c)
{
    return isalnum((unsigned char)c) || c == '_';
}

static const char *skip_blanks_and_comments(const char *at)
{
    for (;;) {
        if (isspace((unsigned char)*at)) {
            at++;
        } else if (at[0] == '/' && at[1] == '/') {
            at += strcspn(at, "\n");
        } else if (at[0] == '/' && at[1] == '*' && strstr(at + 2, "*/")) {
            at = strstr(at + 2, "*/") + 2;
        } else {
            return at;
        }
    }
}

static token after(token previous)
{
    const char *begin = skip_blanks_and_comments(previous.text + previous.length), *end = begin;
    if (is_word_character(*end)) {
        while (is_word_character(*end))
            end++;
    } else if (*end == '"') {
        end += 1 + strcspn(end + 1, "\"\n");
        end += *end == '"';
    } else if (*end) {
        end++;
    }
    return (token){begin, (int)(end - begin)};
}

static bool is(token t, const char *text)
{
    return strlen(text) == (size_t)t.length && strncmp(t.text, text, (size_t)t.length) == 0;
}

static token closing_parenthesis(token t)
{
    for (int depth = 0; t.length > 0; t = after(t)) {
        depth += is(t, "(") - is(t, ")");
        if (depth == 0)
            break;
    }
    return t;
}

/* `t` is a __global__. The kernel's name is the first word before a parenthesis that is not its launch bounds. */
static void write_entry(FILE *out, token t)
{
    token bounds = {"1024", 4};
    for (t = after(t); t.length > 0; t = after(t)) {
        token open = after(t);
        if (!is(open, "("))
            continue;
        token close = closing_parenthesis(open);
        if (!is(t, "__launch_bounds__")) {
            if (is(after(close), "{"))
                fprintf(out, "STANDIN_ENTRY(%.*s, %.*s)\n", t.length, t.text, bounds.length, bounds.text);
            return;
        }
        bounds = (token){open.text + 1, (int)(close.text - open.text - 1)};
        t = close;
    }
}

static void write_between(FILE *out, const char *begin, const char *end)
{
    fwrite(begin, 1, (size_t)(end - begin), out);
}

/* __shared__ becomes static, which may neither be repeated nor come before alignas. */
static void write_with_shared_adapted(FILE *out, const char *text)
{
    for (token t = after((token){text, 0}); t.length > 0; t = after(t)) {
        if (is(t, "static") && is(after(t), "__shared__")) {
            write_between(out, text, t.text);
            text = t.text + t.length;
        } else if (is(t, "__shared__") && is(after(t), "alignas")) {
            token close = closing_parenthesis(after(after(t)));
            write_between(out, text, t.text);
            text = close.text + close.length;
            write_between(out, t.text + t.length, text);
            fputs(" __shared__", out);
            t = close;
        }
    }
    fputs(text, out);
}

void write_translation_unit(FILE *out, const source_file *source, size_t start)
{
    int line = 1;
    for (size_t i = 0; i < start; i++)
        line += source->text[i] == '\n';
    fprintf(out, "#line %d \"%s\"\n", line, source->name);
    write_with_shared_adapted(out, source->text + start);
    fputs("\n#line 1 \"entry points\"\n", out);
    for (token t = after((token){source->text, 0}); t.length > 0; t = after(t))
        if (is(t, "__global__"))
            write_entry(out, t);
}
