/* Making a small array costs more than filling it. So a few that nothing refers to any more wait here, memory and all,
 * for the next x[i] or zeros of their dtype and shape. The GIL guards them, and without one there are none. */
#include "binding.h"

enum { N_SLOTS = 8 };

static struct {
    uint64_t kind; /* 0 if it is empty */
    nde_array *handle;
    void *elements;
} slots[N_SLOTS];

PyObject *ndpy_reuse(uint64_t kind, void **elements)
{
    for (int i = 0; kind && i < N_SLOTS; i++) {
        if (slots[i].kind != kind)
            continue;
        slots[i].kind = 0;
        *elements = slots[i].elements;
        PyObject *array = ndpy_adopt(slots[i].handle);
        if (!array)
            PyErr_Clear();
        return ndpy_mark_reusable(array, kind);
    }
    return NULL;
}

void ndpy_release_for_reuse(nde_array *handle, uint64_t kind)
{
    static unsigned n_evicted;
    void *elements = nde_exclusive_data(handle);
    if (!elements) {
        nde_release(handle);
        return;
    }
    unsigned i = 0;
    while (i < N_SLOTS && slots[i].kind)
        i++;
    if (i == N_SLOTS) {
        i = n_evicted++ % N_SLOTS;
        nde_release(slots[i].handle);
    }
    slots[i].kind = kind;
    slots[i].handle = handle;
    slots[i].elements = elements;
}

void ndpy_forget_reusable(void)
{
    for (int i = 0; NDPY_HAS_GIL && i < N_SLOTS; i++) {
        if (slots[i].kind)
            nde_release(slots[i].handle);
        slots[i].kind = 0;
    }
}
