/* The table behind the opaque handles. */
#include "driver.h"

/* Far from the small numbers that name the default streams. */
enum { FIRST_HANDLE = 0x5d000000, HANDLE_STEP = 16 };

static const struct {
    const char *name;
    int live_counter; /* or -1 */
} kinds[] = {
    [HANDLE_STREAM] = {"stream", STANDIN_LIVE_STREAMS},
    [HANDLE_CUFFT] = {"cuFFT plan", STANDIN_LIVE_CUFFT_PLANS},
    [HANDLE_EVENT] = {"event", STANDIN_LIVE_EVENTS},
    [HANDLE_MODULE] = {"module", STANDIN_LIVE_MODULES},
    [HANDLE_FUNCTION] = {"function", -1},
    [HANDLE_POOL] = {"pool", STANDIN_LIVE_POOLS},
    [HANDLE_CUBLAS] = {"cuBLAS handle", STANDIN_LIVE_CUBLAS_HANDLES},
    [HANDLE_CUSOLVER] = {"cuSOLVER handle", STANDIN_LIVE_CUBLAS_HANDLES},
    [HANDLE_CUSOLVER_PARAMS] = {"cuSOLVER's parameters", STANDIN_LIVE_CUBLAS_HANDLES},
    [HANDLE_PROGRAM] = {"program", STANDIN_LIVE_PROGRAMS},
};

static struct entry {
    handle_kind kind;
    void *object; /* NULL once destroyed */
    CUcontext owner;
} * entries;
static size_t entry_count, entry_capacity;

static void count_live(handle_kind kind, int change)
{
    if (kinds[kind].live_counter >= 0)
        counters[kinds[kind].live_counter] += change;
}

void *open_handle(handle_kind kind, void *object, CUcontext owner)
{
    if (entry_count == entry_capacity) {
        entry_capacity = 2 * entry_capacity + 64;
        entries = reallocate(entries, entry_capacity * sizeof *entries);
    }
    entries[entry_count] = (struct entry){kind, object, owner};
    count_live(kind, 1);
    return (void *)(FIRST_HANDLE + HANDLE_STEP * entry_count++);
}

static struct entry *find_entry(handle_kind kind, const void *handle)
{
    uintptr_t offset = (uintptr_t)handle - FIRST_HANDLE;
    size_t index = offset / HANDLE_STEP;
    if (offset % HANDLE_STEP != 0 || index >= entry_count || entries[index].kind != kind)
        fault("invalid handle", "%s was given %p, which is no %s", current_call(), handle, kinds[kind].name);
    struct entry *entry = &entries[index];
    if (!entry->object)
        fault("use after destroy", "%s was given a destroyed %s", current_call(), kinds[kind].name);
    if (entry->owner)
        device_of(entry->owner);
    return entry;
}

void *find_object(handle_kind kind, const void *handle)
{
    return find_entry(kind, handle)->object;
}

void *find_current_object(handle_kind kind, const void *handle)
{
    struct entry *entry = find_entry(kind, handle);
    if (entry->owner != current_context())
        fault("wrong context", "%s was given device %d's %s while device %d is current", current_call(),
              device_of(entry->owner), kinds[kind].name, device_of(current_context()));
    return entry->object;
}

void close_handle(handle_kind kind, const void *handle)
{
    find_entry(kind, handle)->object = NULL;
    count_live(kind, -1);
}
