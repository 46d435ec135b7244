#pragma once

#define CALLER_SP() ((uintptr_t)__builtin_dwarf_cfa())

static inline struct registers registers_of_context(const ucontext_t *context) {
    const mcontext_t *saved = &context->uc_mcontext;
    return (struct registers){.pc = saved->pc,
                              .sp = saved->sp,
                              .fp = saved->regs[29],
                              .link = saved->regs[30],
                              .spare = saved->regs[19],
                              .has_fp = true};
}
