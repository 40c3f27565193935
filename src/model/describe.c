/* Models as text. */
#include "base/text.h"
#include "model/form/node_type.h"
#include "model/model.h"

#include <inttypes.h>
#include <stdio.h>

const char *nde_spell_port(nde_list_text *out, const nde_model_tensor_info *info)
{
    enum { LONGEST_ITEM = 48 };
    const size_t room = sizeof out->text;
    const char *dtype = info->dtype == NDE_DEFAULT_DTYPE ? "any dtype" : nde_dtype_name(info->dtype);
    size_t used = (size_t)snprintf(out->text, room, "%s %s", dtype, info->ndim < 0 ? "of any shape" : "(");
    int32_t axis = 0;
    for (; axis < info->ndim && used + LONGEST_ITEM < room; axis++) {
        const char *comma = axis ? ", " : "", *name = info->extent_names[axis];
        used += (size_t)(info->shape[axis] == NDE_OPEN
                             ? snprintf(out->text + used, room - used, "%s%.36s", comma, name ? name : "?")
                             : snprintf(out->text + used, room - used, "%s%" PRId64, comma, info->shape[axis]));
    }
    if (info->ndim >= 0)
        snprintf(out->text + used, room - used, "%s)", axis < info->ndim ? ", ..." : "");
    return out->text;
}

static void add_array(nde_text *text, const nde_array *a)
{
    nde_text_add(text, "<%s%s %s>", a->object ? "packed " : "", nde_dtype_name(a->dtype), NDE_SHAPE_TEXT(a));
}

static void add_tensors(nde_text *text, nde_tensor *const *tensors, int32_t count)
{
    for (int32_t i = 0; i < count; i++) {
        const nde_tensor *tensor = tensors[i];
        nde_text_add(text, "%s%s", i ? ", " : "", tensor ? tensor->name : "_");
        if (tensor && tensor->constant)
            add_array(text, tensor->constant);
        else if (tensor && !*tensor->name)
            nde_text_add(text, "%%%d", tensor->id);
    }
}

static void add_value(nde_text *text, const nde_setting *setting)
{
    enum { MOST_SHOWN = 16 };
    if (setting->kind == NDE_SETTING_INT) {
        nde_text_add(text, "%" PRId64, setting->integer);
    } else if (setting->kind == NDE_SETTING_FLOAT) {
        nde_text_add(text, "%g", setting->real);
    } else if (setting->kind == NDE_SETTING_STRING) {
        nde_text_add(text, "%s", setting->string);
    } else if (setting->kind == NDE_SETTING_ARRAY) {
        add_array(text, setting->array);
    } else {
        nde_text_add(text, "[");
        for (int32_t i = 0; i < nde_lesser(setting->count, MOST_SHOWN); i++)
            if (setting->kind == NDE_SETTING_INTS)
                nde_text_add(text, "%s%" PRId64, i ? "," : "", setting->integers[i]);
            else if (setting->kind == NDE_SETTING_FLOATS)
                nde_text_add(text, "%s%g", i ? "," : "", setting->reals[i]);
            else
                nde_text_add(text, "%s%s", i ? "," : "", setting->strings[i]);
        nde_text_add(text, "%s]", setting->count > MOST_SHOWN ? ",..." : "");
    }
}

static void add_form(nde_text *text, const char *name, const nde_form *form, int indent)
{
    enum { INDENT = 2 };
    nde_text_add(text, "%*s%s(", indent, "", name);
    add_tensors(text, form->inputs, form->n_inputs);
    nde_text_add(text, "):\n");
    indent += INDENT;
    for (const nde_model_node *node = form->first; node; node = node->next) {
        nde_text_add(text, "%*s", indent, "");
        add_tensors(text, node->outputs, node->n_outputs);
        nde_text_add(text, " = %s(", node->type->name);
        add_tensors(text, node->inputs, node->n_inputs);
        nde_text_add(text, ")");
        for (int32_t i = 0; i < node->n_settings; i++)
            if (!nde_inner_form(node, i)) {
                nde_text_add(text, " %s=", node->settings[i].name);
                add_value(text, &node->settings[i]);
            }
        nde_text_add(text, "\n");
        for (int32_t i = 0; i < node->n_settings; i++)
            if (nde_inner_form(node, i))
                add_form(text, node->settings[i].name, nde_inner_form(node, i), indent + INDENT);
    }
    nde_text_add(text, "%*sreturn ", indent, "");
    add_tensors(text, form->outputs, form->n_outputs);
    nde_text_add(text, "\n");
}

int64_t nde_model_describe(nde_scope *s, nde_model *model, char *buffer, int64_t capacity)
{
    static const char call[] = "model_describe";
    if (nde_check_model(s, call, model) && (capacity < 0 || (capacity > 0 && !buffer)))
        nde_scope_fail(s, NDE_ERROR_ARGUMENT, "%s: the buffer is NULL, or its capacity negative", call);
    nde_model_program *program = nde_scope_is_ok(s) ? nde_take_program(s, model) : NULL;
    if (!program)
        return -1;
    nde_text text = {0};
    add_form(&text, "model", program->form, 0);
    nde_release_program(program);
    if (text.failed)
        nde_scope_fail(s, NDE_ERROR_MEMORY, "%s: out of memory", call);
    else if (capacity > 0)
        snprintf(buffer, (size_t)capacity, "%s", text.data);
    nde_free(text.data);
    return text.failed ? -1 : (int64_t)text.length;
}
