/* contexts.h: what a signal handler may learn from, and change in, the code that it has interrupted. Signal-safe. */
#pragma once

#include <errno.h>
#include <signal.h>
#include <string.h>

#include "agent/arch/registers.h"
#include "agent/unwind/memory.h"

/* The kernel's own form of a signal's action, which needs no libc. */
struct kernel_action {
    void (*handler)(int signal, siginfo_t *info, void *context);
    unsigned long flags;
    void (*restorer)(void);
    uint64_t mask;
};

/* Adds what the kernel needs to return from the handler. */
static inline void kernel_action_complete(struct kernel_action *action);

/* When the handler returns, the thread goes to `function`, which must not return. */
static inline void context_go_to(ucontext_t *context, void (*function)(void *), void *argument);
/* The return address, if the code is a function that has made no frame. Else it is junk, or 0. */
static inline uintptr_t context_caller_of_leaf(const ucontext_t *context, struct prober *prober);

/* True if a system call has just returned EINTR, or is about to: the kernel cannot resume a timed wait once a handler
 * has run. Very seldom true otherwise. It reads only registers. */
static inline bool context_may_have_eintr(const ucontext_t *context);
/* Makes that call again, if the instructions before it show it to be call `number`. */
static inline bool context_repeat_call(ucontext_t *context, struct prober *prober, uint32_t number);

/* Whether these instructions, which must be readable, make call `number` by themselves. */
static inline bool code_makes_call(const uint8_t *code, size_t size, uint32_t number);

#include ARCH_FILE(contexts.h)
