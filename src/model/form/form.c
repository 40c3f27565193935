#include "model/form/form.h"

#include <string.h>

enum { BLOCK_BYTES = 32 << 10, ALIGNMENT = 8 };

typedef struct block {
    struct block *next;
    int64_t data[];
} block;

typedef struct held_array {
    struct held_array *next;
    nde_array *array;
} held_array;

typedef struct nde_form_memory {
    nde_form outermost;
    block *blocks;
    char *free_space;
    int64_t n_free_bytes;
    held_array *held; /* by settings */
    nde_tensor **tensors;
    int32_t n_tensors, tensor_capacity;
} nde_form_memory;

static void *out_of_memory(nde_scope *s)
{
    return nde_scope_fail(s, NDE_ERROR_MEMORY, "out of memory for a model's nodes");
}

nde_form *nde_form_new(nde_scope *s, nde_form *outer)
{
    if (!nde_scope_is_ok(s))
        return NULL;
    if (!outer) {
        nde_form_memory *memory = nde_calloc(sizeof *memory);
        if (!memory)
            return out_of_memory(s);
        memory->outermost.memory = memory;
        return &memory->outermost;
    }
    nde_form *form = nde_form_allocate(s, outer, 1, sizeof *form);
    if (form)
        *form = (nde_form){.outer = outer, .memory = outer->memory};
    return form;
}

void nde_form_free(nde_form *outermost)
{
    if (!outermost)
        return;
    nde_form_memory *memory = outermost->memory;
    for (int32_t id = 0; id < memory->n_tensors; id++) {
        nde_release(memory->tensors[id]->constant);
        nde_release(memory->tensors[id]->variable);
    }
    for (const held_array *held = memory->held; held; held = held->next)
        nde_release(held->array);
    for (block *b = memory->blocks, *next; b; b = next) {
        next = b->next;
        nde_free(b);
    }
    nde_free((void *)memory->tensors);
    nde_free(memory);
}

void *nde_form_allocate(nde_scope *s, nde_form *form, int64_t count, size_t size)
{
    if (!form || !nde_scope_is_ok(s))
        return NULL;
    nde_form_memory *memory = form->memory;
    int64_t bytes = nde_saturating_product(count, (int64_t)size);
    if (bytes < 0 || bytes > INT64_MAX / 2)
        return out_of_memory(s);
    bytes = nde_round_up(nde_larger(bytes, 1), ALIGNMENT);
    if (bytes > memory->n_free_bytes) {
        const bool is_large = bytes > BLOCK_BYTES / 4;
        block *b = nde_calloc(sizeof *b + (size_t)(is_large ? bytes : BLOCK_BYTES));
        if (!b)
            return out_of_memory(s);
        b->next = memory->blocks;
        memory->blocks = b;
        if (is_large)
            return b->data;
        memory->free_space = (char *)b->data;
        memory->n_free_bytes = BLOCK_BYTES;
    }
    memory->free_space += bytes;
    memory->n_free_bytes -= bytes;
    return memory->free_space - bytes;
}

static void *copy_items(nde_scope *s, nde_form *form, const void *items, int64_t count, size_t size)
{
    void *copy = nde_form_allocate(s, form, count, size);
    return copy && count > 0 ? memcpy(copy, items, (size_t)count * size) : copy;
}

const char *nde_form_copy_string(nde_scope *s, nde_form *form, const char *string)
{
    return string && *string ? copy_items(s, form, string, (int64_t)strlen(string) + 1, 1) : "";
}

static bool make_room_for_tensor(nde_scope *s, nde_form_memory *memory)
{
    enum { FIRST_CAPACITY = 64, MOST_TENSORS = 1 << 26 };
    if (memory->n_tensors < memory->tensor_capacity)
        return true;
    const int32_t capacity = memory->n_tensors ? 2 * memory->n_tensors : FIRST_CAPACITY;
    void *grown =
        capacity <= MOST_TENSORS ? nde_realloc((void *)memory->tensors, (size_t)capacity * sizeof(nde_tensor *)) : NULL;
    if (!grown)
        return out_of_memory(s);
    memory->tensors = (nde_tensor **)grown;
    memory->tensor_capacity = capacity;
    return true;
}

nde_tensor *nde_form_add_tensor(nde_scope *s, nde_form *form, const char *name, nde_array *constant)
{
    name = nde_form_copy_string(s, form, name);
    nde_tensor *tensor = nde_form_allocate(s, form, 1, sizeof *tensor);
    if (!tensor || !make_room_for_tensor(s, form->memory))
        return NULL;
    *tensor = (nde_tensor){.name = name, .form = form, .dtype = NDE_DEFAULT_DTYPE, .ndim = -1};
    tensor->constant = nde_retain(constant);
    tensor->id = form->memory->n_tensors++;
    return form->memory->tensors[tensor->id] = tensor;
}

int32_t nde_form_tensor_count(const nde_form *form)
{
    return form->memory->n_tensors;
}

nde_tensor *nde_form_tensor_at(const nde_form *form, int32_t id)
{
    return form->memory->tensors[id];
}

void nde_set_constant(nde_tensor *tensor, nde_array *constant)
{
    nde_retain(constant);
    nde_release(tensor->constant);
    tensor->constant = constant;
}

/* Makes the form own what the setting points to. */
static void adopt_setting(nde_scope *s, nde_form *form, nde_setting *setting)
{
    setting->name = nde_form_copy_string(s, form, setting->name);
    if (setting->kind == NDE_SETTING_STRING) {
        setting->string = nde_form_copy_string(s, form, setting->string);
    } else if (setting->kind == NDE_SETTING_INTS) {
        setting->integers = copy_items(s, form, setting->integers, setting->count, sizeof(int64_t));
    } else if (setting->kind == NDE_SETTING_FLOATS) {
        setting->reals = copy_items(s, form, setting->reals, setting->count, sizeof(double));
    } else if (setting->kind == NDE_SETTING_STRINGS) {
        const char **strings = (const char **)nde_form_allocate(s, form, setting->count, sizeof(char *));
        for (int32_t i = 0; strings && i < setting->count; i++)
            strings[i] = nde_form_copy_string(s, form, setting->strings[i]);
        setting->strings = strings;
    } else if (setting->kind == NDE_SETTING_ARRAY) {
        held_array *held = nde_form_allocate(s, form, 1, sizeof *held);
        if (held) {
            *held = (held_array){form->memory->held, nde_retain(setting->array)};
            form->memory->held = held;
        }
    }
}

static void add_to_uses(nde_tensor **use, void *change)
{
    *use = nde_current_tensor(*use);
    (*use)->n_uses += *(const int32_t *)change;
}

static nde_tensor **copy_tensor_list(nde_scope *s, nde_form *form, nde_tensor *const *tensors, int32_t count)
{
    return (nde_tensor **)copy_items(s, form, (const void *)tensors, count, sizeof(nde_tensor *));
}

nde_model_node *nde_form_add_node(nde_scope *s, nde_form *form, nde_model_node *before, const nde_model_node *pattern)
{
    nde_model_node *node = nde_form_allocate(s, form, 1, sizeof *node);
    nde_setting *settings = copy_items(s, form, pattern->settings, pattern->n_settings, sizeof *settings);
    if (!settings)
        return NULL;
    for (int32_t i = 0; i < pattern->n_settings; i++)
        adopt_setting(s, form, &settings[i]);
    *node = *pattern;
    node->name = nde_form_copy_string(s, form, pattern->name);
    node->inputs = copy_tensor_list(s, form, pattern->inputs, pattern->n_inputs);
    node->outputs = copy_tensor_list(s, form, pattern->outputs, pattern->n_outputs);
    node->settings = settings;
    if (!node->type)
        nde_scope_fail(s, NDE_ERROR_UNSUPPORTED, "node \"%.100s\" needs an operator that the library lacks",
                       node->name);
    if (!nde_scope_is_ok(s))
        return NULL;

    node->form = form;
    node->next = before;
    node->previous = before ? before->previous : form->last;
    *(node->previous ? &node->previous->next : &form->first) = node;
    *(before ? &before->previous : &form->last) = node;
    for (int32_t i = 0; i < node->n_outputs; i++)
        if (node->outputs[i])
            node->outputs[i]->producer = node;
    nde_visit_uses(node, add_to_uses, &(int32_t){1});
    return node;
}

void nde_form_remove_node(nde_model_node *node)
{
    *(node->previous ? &node->previous->next : &node->form->first) = node->next;
    *(node->next ? &node->next->previous : &node->form->last) = node->previous;
    for (int32_t i = 0; i < node->n_outputs; i++)
        if (node->outputs[i] && node->outputs[i]->producer == node)
            node->outputs[i]->producer = NULL;
    nde_visit_uses(node, add_to_uses, &(int32_t){-1});
}

void nde_form_count_uses(nde_form *outermost)
{
    if (!outermost)
        return;
    for (int32_t id = 0; id < outermost->memory->n_tensors; id++)
        outermost->memory->tensors[id]->n_uses = 0;
    for (nde_model_node *node = outermost->first; node; node = node->next)
        nde_visit_uses(node, add_to_uses, &(int32_t){1});
    for (int32_t i = 0; i < outermost->n_outputs; i++)
        add_to_uses(&outermost->outputs[i], &(int32_t){1});
}
