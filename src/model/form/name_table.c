#include "model/form/name_table.h"

#include "base/hash.h"
#include "base/machine.h"

#include <string.h>

typedef struct nde_name_entry {
    const char *name;
    void *value;
} nde_name_entry;

/* The seed is not known ahead, and reaches every bit that is used, so a file cannot choose names that collide. */
static nde_name_entry *entry_for(const nde_name_table *table, const char *name)
{
    const uint64_t hash = nde_hash(table->seed, name, strlen(name)), mask = (uint64_t)table->capacity - 1;
    uint64_t at = ((hash ^ hash >> 32) * UINT64_C(0x9e3779b97f4a7c15) >> 32) & mask;
    while (table->entries[at].name && strcmp(table->entries[at].name, name) != 0)
        at = (at + 1) & mask;
    return &table->entries[at];
}

void *nde_look_up(const nde_name_table *table, const char *name)
{
    return table->count > 0 && name ? entry_for(table, name)->value : NULL;
}

static bool grow(nde_scope *s, nde_form *memory, nde_name_table *table)
{
    enum { FIRST_CAPACITY = 8 };
    nde_name_table grown = {.count = table->count, .capacity = nde_larger(2 * table->capacity, FIRST_CAPACITY)};
    grown.entries = nde_form_allocate(s, memory, grown.capacity, sizeof(nde_name_entry));
    if (!grown.entries)
        return false;
    grown.seed = (uintptr_t)grown.entries * NDE_HASH_START + (uint64_t)nde_nanoseconds();
    for (int64_t i = 0; i < table->capacity; i++)
        if (table->entries[i].name)
            *entry_for(&grown, table->entries[i].name) = table->entries[i];
    *table = grown;
    return true;
}

bool nde_enter_name(nde_scope *s, nde_form *memory, nde_name_table *table, const char *name, void *value)
{
    if (!nde_scope_is_ok(s) || (2 * table->count >= table->capacity && !grow(s, memory, table)))
        return false;
    nde_name_entry *entry = entry_for(table, name);
    if (entry->name)
        return false;
    *entry = (nde_name_entry){name, value};
    table->count++;
    return true;
}
