/* The source of a module. Only the program is generated; the kernels are templates in kernels/. */
#ifndef NDE_CUDA_JIT_SOURCE_H
#define NDE_CUDA_JIT_SOURCE_H

#include "base/text.h"
#include "cuda/jit/key.h"

/* Appends a program and its kernels, each with `name` and an underscore before its own. One text may take several. */
void nde_write_source(nde_text *text, const nde_key *key, const char *name);

/* Defines a string with the text of a file under src/, which the build leaves in NDE_EMBEDDED. */
/* clang-format off */
#define NDE_EMBED(name, path)                                                           \
    __asm__(".pushsection .rodata\n.globl " #name "\n.hidden " #name "\n"               \
            #name ": .incbin \"" NDE_EMBEDDED "/" path "\"\n.byte 0\n.popsection");     \
    extern const char name[] __attribute__((visibility("hidden"))) /* NOLINT(bugprone-macro-parentheses) */
/* clang-format on */

/* The files that every source may include. */
enum { NDE_N_KERNEL_HEADERS = 8 };
extern const char *const nde_kernel_header_names[NDE_N_KERNEL_HEADERS];
extern const char *const nde_kernel_headers[NDE_N_KERNEL_HEADERS];

#endif
