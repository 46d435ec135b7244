/* The calls with which an app sets its signals' handlers, masks and stacks. agent/core/signals.h does the work. */
#include <setjmp.h>

#include "agent/core/signals.h"
#include "agent/hooks/hook.h"

EXPORT(int, sigaction, int signal, const struct sigaction *action, struct sigaction *before) {
    return signals_change_action(signal, action, before);
}

HOOK(int, pthread_sigmask, int how, const sigset_t *set, sigset_t *before) {
    return signals_change_mask(NEXT(pthread_sigmask), how, set, before);
}

HOOK(int, sigprocmask, int how, const sigset_t *set, sigset_t *before) {
    return signals_change_mask(NEXT(sigprocmask), how, set, before);
}

HOOK(int, sigaltstack, const stack_t *stack, stack_t *before) {
    int result = NEXT(sigaltstack)(stack, before);
    if (result == 0)
        signals_stack_changed(stack, before);
    return result;
}

/* ---- The older calls, which libc builds on its own sigaction, past the hook above ---- */

static sighandler_t set_plain_handler(sighandler_t handler, int flags) {
    struct sigaction before = {0};
    signals_change_action(our_signal, &(struct sigaction){.sa_handler = handler, .sa_flags = flags}, &before);
    return before.sa_handler;
}

static sighandler_t after_other_change(int signal, sighandler_t before) {
    struct sigaction shown = {.sa_handler = before};
    if (before != SIG_ERR)
        handlers_adopt(signal);
    handlers_unwrap(&shown);
    return shown.sa_handler;
}

#define SIGNAL_HOOK(name, flags)                                                                                       \
    HOOK(sighandler_t, name, int signal, sighandler_t handler) {                                                       \
        return signal == our_signal ? set_plain_handler(handler, (int)(flags))                                         \
                                    : after_other_change(signal, NEXT(name)(signal, handler));                         \
    }
SIGNAL_HOOK(signal, SA_RESTART)
SIGNAL_HOOK(bsd_signal, SA_RESTART)
SIGNAL_HOOK(ssignal, SA_RESTART)
SIGNAL_HOOK(sysv_signal, SA_RESETHAND | SA_NODEFER)
SIGNAL_HOOK(__sysv_signal, SA_RESETHAND | SA_NODEFER) /* what `signal` means in strict ISO C */

HOOK(int, sigignore, int signal) {
    if (signal != our_signal)
        return NEXT(sigignore)(signal);
    return signals_change_action(signal, &(struct sigaction){.sa_handler = SIG_IGN}, NULL);
}

/* SIG_HOLD blocks the signal and leaves its handler. Anything else sets the handler and unblocks it. */
HOOK(sighandler_t, sigset, int signal, sighandler_t handler) {
    if (signal != our_signal)
        return after_other_change(signal, NEXT(sigset)(signal, handler));
    bool blocks = handler == SIG_HOLD;
    struct sigaction action_before = {0};
    sigset_t ours = {0}, mask_before = {0};
    mask_store(&ours, OUR_SIGNAL_BIT);
    signals_change_action(signal, blocks ? NULL : &(struct sigaction){.sa_handler = handler}, &action_before);
    signals_change_mask(NEXT(sigprocmask), blocks ? SIG_BLOCK : SIG_UNBLOCK, &ours, &mask_before);
    return mask_of(&mask_before) & OUR_SIGNAL_BIT ? SIG_HOLD : action_before.sa_handler;
}

/* ---- Jumps, which may leave a handler ---- */

FOLLOWS_ARGUMENT static bool has_saved_mask(const struct __jmp_buf_tag *target) {
    return target->__mask_was_saved;
}

#define JUMP_HOOK(name)                                                                                                \
    HOOK(void, name, const struct __jmp_buf_tag *target, int value) {                                                  \
        if (UNLIKELY(handlers_begun))                                                                                  \
            signals_before_jump(has_saved_mask(target));                                                               \
        NEXT(name)(target, value);                                                                                     \
    }
JUMP_HOOK(longjmp)
JUMP_HOOK(_longjmp)
JUMP_HOOK(siglongjmp)
JUMP_HOOK(__longjmp_chk)
