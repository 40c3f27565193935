#include "command.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { EXIT_USAGE = 2 };

typedef struct device {
    nde_device_type type;
    int32_t id;
} device;

bool complain(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fprintf(stderr, "%s: ", program_invocation_short_name);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    return false;
}

bool succeeded(const nde_scope *s)
{
    return nde_scope_status(s) == NDE_OK || complain("%s", s ? nde_scope_message(s) : "out of memory");
}

int64_t parse_count(const char *text)
{
    return *text && !text[strspn(text, "0123456789")] ? strtoll(text, NULL, 10) : -1;
}

static bool parse_device(const char *name, device *chosen)
{
    static const char numbered[] = "cuda:";
    int64_t id = -1;
    if (strcmp(name, "cpu") == 0 || strcmp(name, "cuda") == 0)
        id = 0;
    else if (strncmp(name, numbered, strlen(numbered)) == 0)
        id = parse_count(name + strlen(numbered));
    if (id < 0 || id > INT32_MAX)
        return complain("the device must be cpu, cuda or cuda:N, not '%s'", name);
    *chosen = (device){strcmp(name, "cpu") == 0 ? NDE_CPU : NDE_CUDA, (int32_t)id};
    return true;
}

static bool check_choice(const argument *a, const char *value)
{
    char listed[128] = "";
    for (const char *const *choice = a->choices; *choice; choice++) {
        if (strcmp(*choice, value) == 0)
            return true;
        const size_t used = strlen(listed);
        snprintf(listed + used, sizeof listed - used, "%s%s", !used ? "" : choice[1] ? ", " : " or ", *choice);
    }
    return complain("%s must be %s, not '%s'", a->name, listed, value);
}

static bool parse_real(const argument *a, const char *value)
{
    char *end = NULL;
    *a->real = strtod(value, &end);
    if (end == value || *end || !isfinite(*a->real) || *a->real < 0 || (*a->real == 0 && !a->may_be_zero))
        return complain("%s must be a number %s 0, not '%s'", a->name, a->may_be_zero ? "of at least" : "above", value);
    return !a->most || *a->real <= (double)a->most || complain("%s must be at most %" PRId64, a->name, a->most);
}

static bool parse_value(const argument *a, const char *value)
{
    if (a->choices && !check_choice(a, value))
        return false;
    if (a->real)
        return parse_real(a, value);
    if (a->text) {
        *a->text = value;
        return true;
    }
    *a->count = parse_count(value);
    const int least = a->may_be_zero ? 0 : 1;
    if (*a->count < least)
        return complain("%s must be a whole number of at least %d, not '%s'", a->name, least, value);
    return !a->most || *a->count <= a->most || complain("%s must be at most %" PRId64, a->name, a->most);
}

static bool is_option(const char *word)
{
    return strncmp(word, "--", 2) == 0;
}

static const argument *next_positional(const argument *a)
{
    while (a->name && is_option(a->name))
        a++;
    return a;
}

/* Moves on to the option's value, if it has one. */
static bool parse_option(const argument *a, char ***words, device *chosen)
{
    const char *name = **words;
    while (a->name && strcmp(a->name, name) != 0)
        a++;
    if (!a->name && strcmp(name, "--device") != 0)
        return complain("unknown option '%s'", name);
    if (a->flag) {
        *a->flag = true;
        return true;
    }
    const char *value = *++*words;
    if (!value)
        return complain("%s needs a value", name);
    return a->name ? parse_value(a, value) : parse_device(value, chosen);
}

static bool parse_arguments(const argument *arguments, char **words, device *chosen)
{
    const argument *wanted = next_positional(arguments);
    for (bool takes_options = true; *words; words++) {
        if (takes_options && strcmp(*words, "--") == 0) {
            takes_options = false;
        } else if (takes_options && is_option(*words)) {
            if (!parse_option(arguments, &words, chosen))
                return false;
        } else if (!wanted->name) {
            return complain("unexpected argument '%s'", *words);
        } else if (parse_value(wanted, *words)) {
            wanted = next_positional(wanted + 1);
        } else {
            return false;
        }
    }
    return !wanted->name || complain("%s is missing", wanted->name);
}

static void print_usage(FILE *stream, const command *c)
{
    fprintf(stream, "usage: %s [--device cpu|cuda|cuda:N]\n", c->usage);
}

int run_command(const command *c, int argc, char **argv)
{
    for (int i = 1; i < argc && strcmp(argv[i], "--") != 0; i++) {
        if (strcmp(argv[i], "--help") == 0 || strcmp(argv[i], "-h") == 0) {
            print_usage(stdout, c);
            printf("\n%s", c->help);
            return EXIT_SUCCESS;
        }
    }
    device chosen = {NDE_CPU, 0};
    if (argc < 1 || !parse_arguments(c->arguments, argv + 1, &chosen)) {
        print_usage(stderr, c);
        return EXIT_USAGE;
    }

    setvbuf(stdout, NULL, _IOLBF, BUFSIZ); /* progress shows through a pipe too */
    nde_scope *s = nde_scope_open(NULL), *scratch = nde_scope_open(NULL);
    nde_scope_set_device(s, chosen.type, chosen.id);
    nde_scope_set_device(scratch, chosen.type, chosen.id);
    bool ok = succeeded(s) && succeeded(scratch) && c->run(s, scratch, c->settings);
    ok = ok && ((fflush(stdout) == 0 && !ferror(stdout)) || complain("cannot write the result"));

    /* Work that a failure left queued must end before the process does. */
    nde_scope_close(scratch);
    nde_scope_clear_error(s);
    nde_wait_all(s);
    nde_scope_close(s);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
