/* The kernels' working space, which is kept for reuse. */
#include "cpu/runtime/cpu.h"

nde_buffer *nde_cpu_allocate_space(nde_cpu *cpu, int64_t bytes)
{
    nde_backend *backend = &cpu->backend;
    nde_error ignored;
    nde_buffer *buffer = nde_cpu_allocate(backend, bytes, &ignored);
    if (buffer)
        return buffer;
    backend->make_room(backend->keeper);
    return nde_cpu_allocate(backend, bytes, &ignored);
}

void *nde_cpu_take_scratch(nde_cpu *cpu)
{
    nde_latch_lock(&cpu->backend.latch);
    void *block = cpu->spare_scratch;
    if (block)
        cpu->spare_scratch = *(void **)block;
    nde_latch_unlock(&cpu->backend.latch);
    nde_buffer *made = block ? NULL : nde_cpu_allocate_space(cpu, NDE_SCRATCH_BYTES);
    return made ? made->data : block;
}

void nde_cpu_give_scratch(nde_cpu *cpu, void *block)
{
    if (!block)
        return;
    nde_latch_lock(&cpu->backend.latch);
    *(void **)block = cpu->spare_scratch;
    cpu->spare_scratch = block;
    nde_latch_unlock(&cpu->backend.latch);
}

static void shrink_spare_rooms(nde_cpu *cpu, int64_t bytes)
{
    for (;;) {
        nde_buffer *oldest = NULL;
        nde_latch_lock(&cpu->backend.latch);
        if (cpu->spare_bytes > bytes) {
            oldest = NDE_CONTAINER(cpu->spare_rooms.next, nde_buffer, age_link);
            nde_list_remove(&oldest->age_link);
            cpu->spare_bytes -= oldest->capacity;
        }
        nde_latch_unlock(&cpu->backend.latch);
        if (!oldest)
            return;
        nde_cpu_free(&cpu->backend, oldest);
    }
}

void nde_cpu_trim(nde_backend *backend)
{
    nde_cpu *cpu = (nde_cpu *)backend;
    shrink_spare_rooms(cpu, 0);
    nde_latch_lock(&backend->latch);
    void *block = cpu->spare_scratch;
    cpu->spare_scratch = NULL;
    void (*drop_fft_plans)(nde_cpu *) = cpu->drop_fft_plans;
    nde_latch_unlock(&backend->latch);
    if (drop_fft_plans)
        drop_fft_plans(cpu);
    for (void *next; block; block = next) {
        next = *(void **)block;
        nde_cpu_free(backend, nde_cpu_buffer_of_small(block));
    }
}

/* The smallest that is enough, or else the largest, which a new one replaces. So kernels that hold several at once soon
 * allocate none, and there are never more than were in use together. */
static nde_buffer *take_nearest_room(nde_cpu *cpu, int64_t bytes)
{
    nde_buffer *best = NULL;
    nde_latch_lock(&cpu->backend.latch);
    for (nde_link *link = cpu->spare_rooms.prev; link != &cpu->spare_rooms; link = link->prev) {
        nde_buffer *spare = NDE_CONTAINER(link, nde_buffer, age_link);
        if (!best || (best->capacity < bytes ? spare->capacity > best->capacity
                                             : spare->capacity >= bytes && spare->capacity < best->capacity))
            best = spare;
    }
    if (best) {
        nde_list_remove(&best->age_link);
        cpu->spare_bytes -= best->capacity;
    }
    nde_latch_unlock(&cpu->backend.latch);
    return best;
}

bool nde_cpu_take_room(nde_cpu *cpu, nde_room *room, int64_t bytes)
{
    *room = (nde_room){0};
    if (bytes <= NDE_SCRATCH_BYTES) {
        room->data = nde_cpu_take_scratch(cpu);
        return room->data;
    }
    room->buffer = take_nearest_room(cpu, bytes);
    if (room->buffer && room->buffer->capacity < bytes) {
        nde_cpu_free(&cpu->backend, room->buffer);
        room->buffer = NULL;
    }
    if (!room->buffer)
        room->buffer = nde_cpu_allocate_space(cpu, bytes);
    room->data = room->buffer ? room->buffer->data : NULL;
    return room->data;
}

void nde_cpu_give_room(nde_cpu *cpu, const nde_room *room)
{
    if (!room->buffer) {
        nde_cpu_give_scratch(cpu, room->data);
        return;
    }
    nde_latch_lock(&cpu->backend.latch);
    nde_list_append(&cpu->spare_rooms, &room->buffer->age_link);
    cpu->spare_bytes += room->buffer->capacity;
    nde_latch_unlock(&cpu->backend.latch);
    shrink_spare_rooms(cpu, cpu->max_spare_bytes);
}

nde_status nde_cpu_lacked_room(nde_error *error)
{
    return nde_error_set(error, NDE_ERROR_MEMORY, "out of memory for working space");
}
