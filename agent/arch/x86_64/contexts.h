#pragma once

enum { HAS_RESTORER = 0x04000000, SYSCALL_BYTES = 2, BYTES_TO_SET_UP_CALL = 48 };

static inline void kernel_action_complete(struct kernel_action *action) {
    /* The bytes are those of libc's, by which unwinders and debuggers know a signal's frame. */
    __asm__("lea 1f(%%rip), %0; jmp 2f; nop; 1: movq $15, %%rax; syscall; 2:" : "=r"(action->restorer));
    action->flags |= HAS_RESTORER;
}

static inline void context_go_to(ucontext_t *context, void (*function)(void *), void *argument) {
    context->uc_mcontext.gregs[REG_RIP] = (greg_t)function;
    context->uc_mcontext.gregs[REG_RDI] = (greg_t)argument;
}

static inline uintptr_t context_caller_of_leaf(const ucontext_t *context, struct prober *prober) {
    uintptr_t caller = 0;
    memory_read(prober, context->uc_mcontext.gregs[REG_RSP], &caller, sizeof caller);
    return caller;
}

static inline bool is_syscall(const uint8_t *code) {
    return code[0] == 0x0f && code[1] == 0x05;
}

/* The instruction leaves its return address in rcx. */
static inline bool context_may_have_eintr(const ucontext_t *context) {
    const greg_t *saved = context->uc_mcontext.gregs;
    return (saved[REG_RAX] == -EINTR && saved[REG_RCX] == saved[REG_RIP]) ||
           (saved[REG_RAX] == SYS_restart_syscall && saved[REG_RCX] == saved[REG_RIP] + SYSCALL_BYTES);
}

/* mov $number, %eax or %rax */
static inline bool loads_number(const uint8_t *code, uint32_t number) {
    return (code[0] == 0xb8 || (code[0] == 0xc0 && code[-1] == 0xc7)) && memcmp(code + 1, &number, sizeof number) == 0;
}

/* mov %reg, %eax or %rax, as in a loop, from a register that holds the number and is none of the call's own */
static inline bool copies_number(const uint8_t *code, uint32_t number, const greg_t *saved) {
    static const uint8_t by_encoding[] = {REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP, REG_RSI, REG_RDI,
                                          REG_R8,  REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15};
    if (!saved || code[0] != 0x89 || (code[1] & 0xc7) != 0xc0)
        return false;
    bool is_high_register = (code[-1] & 0xf7) == 0x44;
    int source = by_encoding[(code[1] >> 3 & 7) + 8 * is_high_register];
    bool is_kept = source == REG_RBX || source == REG_RBP || (source >= REG_R12 && source <= REG_R15);
    return is_kept && saved[source] == number;
}

/* Looks back from a syscall instruction, as far as the one before. `saved` may be NULL. */
static inline bool sets_up_call(const uint8_t *call, uint32_t number, const greg_t *saved) {
    for (size_t back = SYSCALL_BYTES; back < BYTES_TO_SET_UP_CALL && !is_syscall(call - back); back++)
        if (copies_number(call - back, number, saved) || (back > sizeof number && loads_number(call - back, number)))
            return true;
    return false;
}

static inline bool context_repeat_call(ucontext_t *context, struct prober *prober, uint32_t number) {
    greg_t *saved = context->uc_mcontext.gregs;
    uint8_t code[BYTES_TO_SET_UP_CALL + SYSCALL_BYTES];
    const uint8_t *call = &code[BYTES_TO_SET_UP_CALL];
    if (saved[REG_RAX] != -EINTR || !memory_read(prober, saved[REG_RIP] - sizeof code, code, sizeof code) ||
        !is_syscall(call) || !sets_up_call(call, number, saved))
        return false;
    saved[REG_RAX] = number;
    saved[REG_RIP] -= SYSCALL_BYTES;
    return true;
}

static inline bool code_makes_call(const uint8_t *code, size_t size, uint32_t number) {
    for (size_t at = BYTES_TO_SET_UP_CALL; at + SYSCALL_BYTES <= size; at++)
        if (is_syscall(code + at) && sets_up_call(code + at, number, NULL))
            return true;
    return false;
}
