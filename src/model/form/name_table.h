/* From names to pointers, in a form's memory. It borrows the names. Start from zeros. */
#ifndef NDE_MODEL_FORM_NAME_TABLE_H
#define NDE_MODEL_FORM_NAME_TABLE_H

#include "model/form/form.h"

typedef struct nde_name_table {
    struct nde_name_entry *entries;
    int64_t count, capacity;
    uint64_t seed;
} nde_name_table;

/* NULL if it is not there. */
void *nde_look_up(const nde_name_table *table, const char *name);

/* False if the name is there already, and then nothing changes; or with an error. `value` is not NULL. */
bool nde_enter_name(nde_scope *s, nde_form *memory, nde_name_table *table, const char *name, void *value);

#endif
