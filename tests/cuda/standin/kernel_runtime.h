/* What compiled kernels link against; see prelude.hpp. */
#ifndef STANDIN_KERNEL_RUNTIME_H
#define STANDIN_KERNEL_RUNTIME_H

#include <stddef.h>
#include <stdint.h>

typedef struct {
    unsigned x, y, z;
} kernel_dimensions;

typedef enum { SHUFFLE_INDEX, SHUFFLE_UP, SHUFFLE_DOWN, SHUFFLE_XOR, SYNC_WARP } warp_operation;

#pragma GCC visibility push(default)

extern kernel_dimensions standin_thread_index, standin_block_index, standin_block_size, standin_grid_size;

void standin_sync_threads(int line);
void standin_sync_warp(unsigned mask);
unsigned long long standin_shuffle(unsigned mask, unsigned long long bits, warp_operation mode, int operand, int width);
void standin_atomic(uintptr_t address, size_t size);
void *standin_copy(void *to, const void *from, size_t size);
void *standin_fill(void *to, int byte, size_t size);

/* The calls that the sanitizer puts into a kernel. */
void standin_init(void);
void standin_read1(uintptr_t address);
void standin_read2(uintptr_t address);
void standin_read4(uintptr_t address);
void standin_read8(uintptr_t address);
void standin_read16(uintptr_t address);
void standin_read_range(uintptr_t address, size_t size);
void standin_write1(uintptr_t address);
void standin_write2(uintptr_t address);
void standin_write4(uintptr_t address);
void standin_write8(uintptr_t address);
void standin_write16(uintptr_t address);
void standin_write_range(uintptr_t address, size_t size);

#pragma GCC visibility pop

#endif
