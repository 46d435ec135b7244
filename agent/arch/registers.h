/* registers.h: the few registers that a walk of the stack starts from. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <ucontext.h>

#include "agent/arch/arch.h"

struct registers {
    uintptr_t pc, sp, fp, link; /* link holds the return address, where a call does not push it */
    uintptr_t spare;            /* DWARF_SPARE, of the interrupted code alone; 0 if unknown */
    uintptr_t vfork_links[2];   /* where x86-64's vfork holds its return address: glibc's, then musl's */
    bool has_fp;
    bool after_call; /* pc is a return address, not the next instruction of interrupted code */
};

static inline struct registers registers_of_context(const ucontext_t *context);
/* Also CALLER_SP(): the stack pointer of the caller of the function that it is written in. */
#include ARCH_FILE(registers.h)

/* Those of the caller of the function that this is written in, which gets a frame pointer by it. */
#define REGISTERS_OF_CALLER()                                                                                          \
    ((struct registers){.pc = (uintptr_t)__builtin_return_address(0),                                                  \
                        .sp = CALLER_SP(),                                                                             \
                        .fp = *(uintptr_t *)__builtin_frame_address(0),                                                \
                        .has_fp = true,                                                                                \
                        .after_call = true})
