#pragma once

#define CALLER_SP() ((uintptr_t)__builtin_frame_address(0) + 16)

static inline struct registers registers_of_context(const ucontext_t *context) {
    const greg_t *saved = context->uc_mcontext.gregs;
    return (struct registers){.pc = saved[REG_RIP],
                              .sp = saved[REG_RSP],
                              .fp = saved[REG_RBP],
                              .spare = saved[REG_RBX],
                              .vfork_links = {saved[REG_RDI], saved[REG_RDX]},
                              .has_fp = true};
}
