#pragma once

#define SVC UINT32_C(0xd4000001)
enum { INSTRUCTIONS_TO_SET_UP_CALL = 16 };

static inline void kernel_action_complete(struct kernel_action *action) {
    (void)action; /* the vDSO has the way back */
}

static inline void context_go_to(ucontext_t *context, void (*function)(void *), void *argument) {
    context->uc_mcontext.pc = (uintptr_t)function;
    context->uc_mcontext.regs[0] = (uintptr_t)argument;
}

static inline uintptr_t context_caller_of_leaf(const ucontext_t *context, struct prober *prober) {
    (void)prober;
    return context->uc_mcontext.regs[30];
}

static inline bool context_may_have_eintr(const ucontext_t *context) {
    return context->uc_mcontext.regs[0] == (uint64_t)-EINTR || context->uc_mcontext.regs[8] == SYS_restart_syscall;
}

/* The result has overwritten the first argument. */
static inline bool context_repeat_call(ucontext_t *context, struct prober *prober, uint32_t number) {
    (void)context, (void)prober, (void)number;
    return false;
}

static inline bool code_makes_call(const uint8_t *code, size_t size, uint32_t number) {
    const uint32_t *words = (const uint32_t *)code, either_width = 1U << 31;
    const uint32_t load = UINT32_C(0xd2800008) | number << 5; /* mov x8, number */
    for (size_t at = INSTRUCTIONS_TO_SET_UP_CALL; at < size / sizeof *words; at++)
        for (size_t back = 1; words[at] == SVC && back <= INSTRUCTIONS_TO_SET_UP_CALL; back++)
            if ((words[at - back] | either_width) == load)
                return true;
    return false;
}
