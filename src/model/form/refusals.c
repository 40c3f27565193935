#include "model/form/refusals.h"

#include "model/form/node_type.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

void nde_add_refusal(nde_refusals *refusals, const char *format, ...)
{
    struct nde_refusal refusal = {.count = 1};
    va_list values;
    va_start(values, format);
    vsnprintf(refusal.cause, sizeof refusal.cause, format, values);
    va_end(values);
    for (int32_t i = 0; i < refusals->n_causes; i++)
        if (strcmp(refusals->causes[i].cause, refusal.cause) == 0) {
            refusals->causes[i].count++;
            return;
        }
    if (refusals->n_causes < (int32_t)(sizeof refusals->causes / sizeof refusal))
        refusals->causes[refusals->n_causes++] = refusal;
    else
        refusals->n_unlisted++;
}

bool nde_report_refusals(nde_scope *s, const nde_refusals *refusals)
{
    /* The rest is for the call's name, the file's, and the count of what is left out. */
    char list[NDE_MESSAGE_SIZE - 220] = "", item[sizeof refusals->causes[0].cause + 32];
    size_t length = 0;
    int64_t n_unlisted = refusals->n_unlisted;
    for (int32_t i = 0; i < refusals->n_causes; i++) {
        const struct nde_refusal *refusal = &refusals->causes[i];
        const size_t size =
            (size_t)snprintf(item, sizeof item, refusal->count > 1 ? "%s%s (%" PRId64 " times)" : "%s%s", i ? "; " : "",
                             refusal->cause, refusal->count);
        if (length + size < sizeof list) {
            memcpy(list + length, item, size + 1);
            length += size;
        } else {
            n_unlisted += refusal->count;
        }
    }
    if (n_unlisted > 0)
        nde_scope_fail(s, NDE_ERROR_UNSUPPORTED, "not supported: %s; and %" PRId64 " more", list, n_unlisted);
    else if (refusals->n_causes > 0)
        nde_scope_fail(s, NDE_ERROR_UNSUPPORTED, "not supported: %s", list);
    return nde_scope_is_ok(s);
}

static bool is_among(const char *word, const char *words)
{
    const size_t length = strlen(word);
    for (const char *at = words; length > 0 && !strchr(word, ' ') && (at = strstr(at, word)); at++)
        if ((at == words || at[-1] == ' ') && (at[length] == ' ' || !at[length]))
            return true;
    return false;
}

static const nde_setting_spec *spec_of(const nde_node_type *type, const char *name)
{
    for (const nde_setting_spec *spec = type->settings; spec && spec->fallback.name; spec++)
        if (strcmp(spec->fallback.name, name) == 0)
            return spec;
    return NULL;
}

static bool check_setting(nde_scope *s, const nde_model_node *node, const nde_setting *setting, nde_refusals *refusals)
{
    static const char *const kinds[] = {"",       "an integer", "a float",  "a string", "integers",
                                        "floats", "strings",    "a tensor", "a graph"};
    const nde_setting_spec *spec = spec_of(node->type, setting->name);
    if (!spec)
        nde_add_refusal(refusals, "%s: attribute %s", node->type->name, setting->name);
    else if (setting->kind != spec->fallback.kind)
        nde_scope_fail(s, NDE_ERROR_FORMAT, "attribute %s must be %s, not %s", setting->name,
                       kinds[spec->fallback.kind], kinds[setting->kind]);
    else if (nde_setting_of(node, setting->name) != setting)
        nde_scope_fail(s, NDE_ERROR_FORMAT, "attribute %s is given twice", setting->name);
    else if (setting->kind == NDE_SETTING_STRING && spec->choices && !is_among(setting->string, spec->choices))
        nde_add_refusal(refusals, "%s: %s \"%s\"", node->type->name, setting->name, setting->string);
    else
        return true;
    return false;
}

static bool check_counts(nde_scope *s, const nde_model_node *node, nde_refusals *refusals)
{
    const nde_node_type *type = node->type;
    const bool is_variadic = type->most_inputs == NDE_ANY_NUMBER;
    /* Those that take lists are the loops too, whose first inputs are optional. */
    const bool needs_all = is_variadic && !type->takes_lists && type->since != NDE_OWN_TYPE;
    for (int32_t i = 0; i < nde_larger(type->least_inputs, needs_all ? node->n_inputs : 0); i++)
        if (i >= node->n_inputs || !node->inputs[i])
            return nde_scope_fail(s, NDE_ERROR_FORMAT, "input %d is missing", i);
    if (node->n_outputs < 1)
        return nde_scope_fail(s, NDE_ERROR_FORMAT, "it has no outputs");
    if (!is_variadic && node->n_inputs > type->most_inputs)
        nde_add_refusal(refusals, "%s: %d inputs", type->name, node->n_inputs);
    else if (type->most_outputs != NDE_ANY_NUMBER && node->n_outputs > nde_larger(type->most_outputs, 1))
        nde_add_refusal(refusals, "%s: %d outputs", type->name, node->n_outputs);
    else
        return true;
    return false;
}

static void check_node(nde_scope *s, const nde_model_node *node, nde_refusals *refusals)
{
    bool suits = check_counts(s, node, refusals);
    for (int32_t i = 0; i < node->n_settings && nde_scope_is_ok(s); i++)
        suits &= check_setting(s, node, &node->settings[i], refusals);
    for (const nde_setting_spec *spec = node->type->settings; suits && spec && spec->fallback.name; spec++)
        if (spec->is_required && !nde_has_setting(node, spec->fallback.name))
            suits = nde_scope_fail(s, NDE_ERROR_FORMAT, "attribute %s is missing", spec->fallback.name);
    const char *cause = suits && node->type->check ? node->type->check(node) : NULL;
    if (cause)
        nde_add_refusal(refusals, "%s: %s", node->type->name, cause);
}

void nde_check_nodes(nde_scope *s, const nde_form *form, nde_refusals *refusals)
{
    for (const nde_model_node *node = form ? form->first : NULL; node && nde_scope_is_ok(s); node = node->next) {
        check_node(s, node, refusals);
        for (int32_t i = 0; i < node->n_settings; i++)
            nde_check_nodes(s, nde_inner_form(node, i), refusals);
        if (!nde_scope_is_ok(s))
            nde_blame_node(s, node);
    }
}
