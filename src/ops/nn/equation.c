#include "ops/nn/equation.h"

#include "base/integers.h"

#include <string.h>

enum { NO_ELLIPSIS = -1 };

/* One operand's part of the text, or the output's. */
typedef struct written {
    nde_subscripts letters;
    int32_t ellipsis_at;
    uint64_t repeated;
} written;

static void append(nde_subscripts *to, int label)
{
    to->labels[to->count++] = (uint8_t)label;
    to->mask |= UINT64_C(1) << label;
}

void nde_append_labels(nde_subscripts *to, const nde_subscripts *from, uint64_t mask)
{
    for (int32_t i = 0; i < from->count; i++)
        if ((mask & ~to->mask) >> from->labels[i] & 1)
            append(to, from->labels[i]);
}

static int label_of(char c)
{
    return c >= 'A' && c <= 'Z' ? c - 'A' : c >= 'a' && c <= 'z' ? c - 'a' + NDE_N_LABELS / 2 : -1;
}

/* Returns the first character that does not belong. */
static const char *scan(written *part, const char *text)
{
    *part = (written){.ellipsis_at = NO_ELLIPSIS};
    for (;; text++) {
        const int label = label_of(*text);
        if (label >= 0 && part->letters.count < NDE_N_LABELS) {
            part->repeated |= part->letters.mask & UINT64_C(1) << label;
            append(&part->letters, label);
        } else if (strncmp(text, "...", 3) == 0 && part->ellipsis_at == NO_ELLIPSIS) {
            part->ellipsis_at = part->letters.count;
            text += 2;
        } else if (*text != ' ') {
            return text;
        }
    }
}

/* An ellipsis of fewer axes stands for the last ones, as in broadcasting. */
static nde_subscripts spelled_out(const written *part, const nde_subscripts *ellipsis, int32_t ndim)
{
    nde_subscripts all = {0};
    const int32_t hidden = ndim - part->letters.count;
    for (int32_t i = 0; i <= part->letters.count; i++) {
        for (int32_t k = 0; i == part->ellipsis_at && k < hidden; k++)
            append(&all, ellipsis->labels[ellipsis->count - hidden + k]);
        if (i < part->letters.count)
            append(&all, part->letters.labels[i]);
    }
    return all;
}

nde_subscripts nde_next_subscripts(nde_equation *equation, const nde_array *input)
{
    written part;
    equation->next = scan(&part, equation->next);
    equation->next += *equation->next == ',';
    return spelled_out(&part, &equation->ellipsis, input->ndim);
}

static bool refuse_equation(const nde_application *call, const char *cause)
{
    return nde_refuse(call, NDE_ERROR_ARGUMENT, "the equation %s", cause);
}

static bool refuse_character(const nde_application *call, const char *at)
{
    const nde_einsum_attributes *given = call->attributes;
    return nde_refuse(call, NDE_ERROR_ARGUMENT, "the equation cannot have the character at position %td",
                      at - given->equation);
}

/* What the operands' parts have between them. */
typedef struct survey {
    uint64_t used, repeated;
    int32_t n_hidden;
    const char *end;
} survey;

static bool survey_operands(survey *all, const nde_application *call, const char *text)
{
    for (int32_t i = 0; i < call->n_inputs; i++) {
        written part;
        text = scan(&part, text + (i > 0));
        if (*text && *text != ',' && strncmp(text, "->", 2) != 0)
            return refuse_character(call, text);
        if ((*text == ',') != (i + 1 < call->n_inputs))
            return nde_refuse(call, NDE_ERROR_ARGUMENT, "the equation has %s operands than the %d given",
                              *text == ',' ? "more" : "fewer", call->n_inputs);
        const int32_t hidden = call->inputs[i]->ndim - part.letters.count;
        if (hidden < 0 || (hidden > 0 && part.ellipsis_at == NO_ELLIPSIS))
            return nde_refuse(call, NDE_ERROR_SHAPE, "operand %d has shape %s, but %d subscripts in the equation", i,
                              NDE_SHAPE_TEXT(call->inputs[i]), part.letters.count);
        all->repeated |= part.repeated | (all->used & part.letters.mask);
        all->used |= part.letters.mask;
        all->n_hidden = (int32_t)nde_larger(all->n_hidden, hidden);
    }
    all->end = text;
    return true;
}

static bool read_output(written *output, const nde_application *call, const survey *all)
{
    if (!*all->end) {
        *output = (written){.ellipsis_at = 0};
        for (int label = 0; label < NDE_N_LABELS; label++)
            if ((all->used & ~all->repeated) >> label & 1)
                append(&output->letters, label);
        return true;
    }
    const char *end = scan(output, all->end + 2);
    if (*end)
        return refuse_character(call, end);
    if (output->repeated)
        return refuse_equation(call, "repeats a subscript in its output");
    return !(output->letters.mask & ~all->used) || refuse_equation(call, "has an output subscript that no operand has");
}

bool nde_parse_equation(nde_equation *equation, const nde_application *call)
{
    const nde_einsum_attributes *given = call->attributes;
    *equation = (nde_equation){.next = given->equation};
    survey all = {.end = ""};
    written output;
    if (!given->equation)
        return refuse_equation(call, "is NULL");
    if (!survey_operands(&all, call, given->equation) || !read_output(&output, call, &all))
        return false;
    for (int label = 0; label < NDE_N_LABELS && equation->ellipsis.count < all.n_hidden; label++)
        if (!(all.used >> label & 1))
            append(&equation->ellipsis, label);
    if (equation->ellipsis.count < all.n_hidden)
        return refuse_equation(call, "has more than 52 subscripts, with those of its ellipsis");
    equation->output = spelled_out(&output, &equation->ellipsis,
                                   output.letters.count + (output.ellipsis_at == NO_ELLIPSIS ? 0 : all.n_hidden));
    return true;
}
