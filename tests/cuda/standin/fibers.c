/* Stacks for CUDA threads, and the switch between them. */
#include "kernel.h"

#include <sys/mman.h>

#if defined(__x86_64__) && !defined(STANDIN_UCONTEXT)
#define SWAP_REGISTERS 1
#else
#define SWAP_REGISTERS 0
#include <ucontext.h>
#endif

enum { GUARD_SIZE = 64 << 10, STACK_SIZE = FIBER_SLOT_SIZE - GUARD_SIZE };

struct fiber {
    fiber *next_idle;
    char *stack;
#if SWAP_REGISTERS
    void *stack_pointer;
#else
    ucontext_t context;
#endif
};

uintptr_t fiber_stacks;

static fiber fibers[MAX_BLOCK_THREADS], host, *idle;
static size_t fiber_count;

#if SWAP_REGISTERS
enum { SAVED_REGISTERS = 6 };

void swap_stacks(void **save, void *restore);
__asm__(".pushsection .text\n"
        ".globl swap_stacks\n"
        ".hidden swap_stacks\n"
        ".type swap_stacks, @function\n"
        "swap_stacks:\n"
        "    push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15\n"
        "    mov %rsp, (%rdi)\n"
        "    mov %rsi, %rsp\n"
        "    pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp\n"
        "    ret\n"
        ".popsection");

void switch_fiber(fiber *from, fiber *to)
{
    swap_stacks(&from->stack_pointer, to->stack_pointer);
}

static void prepare(fiber *f, void (*body)(void))
{
    /* Staggered, or the tops of all stacks would share a few cache sets. */
    uintptr_t *top = (uintptr_t *)(f->stack + STACK_SIZE - (f - fibers) % 128 * 320);
    *--top = 0; /* where a caller's address would be */
    *--top = (uintptr_t)body;
    f->stack_pointer = top - SAVED_REGISTERS;
}
#else
void switch_fiber(fiber *from, fiber *to)
{
    swapcontext(&from->context, &to->context);
}

static void prepare(fiber *f, void (*body)(void))
{
    getcontext(&f->context);
    f->context.uc_stack = (stack_t){.ss_sp = f->stack, .ss_size = STACK_SIZE};
    makecontext(&f->context, body, 0);
}
#endif

fiber *host_fiber(void)
{
    return &host;
}

static fiber *create_fiber(void)
{
    if (!fiber_stacks)
        fiber_stacks =
            (uintptr_t)mmap(NULL, FIBER_STACKS_SIZE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    fiber *f = &fibers[fiber_count];
    f->stack = (char *)(fiber_stacks + fiber_count++ * FIBER_SLOT_SIZE + GUARD_SIZE);
    if ((void *)fiber_stacks == MAP_FAILED || mprotect(f->stack, STACK_SIZE, PROT_READ | PROT_WRITE) != 0)
        fault("internal error", "no host memory for a stack");
    return f;
}

fiber *take_fiber(void (*body)(void))
{
    fiber *f = idle ? idle : create_fiber();
    idle = f->next_idle;
    prepare(f, body);
    return f;
}

void give_back_fiber(fiber *f)
{
    f->next_idle = idle;
    idle = f;
}
