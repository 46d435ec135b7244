#include "agent/core/handlers.h"

#include "agent/arch/abi.h"
#include "agent/arch/contexts.h"
#include "agent/core/resend.h"

enum { MAX_HANDLERS = 64, LAST_SIGNAL = 64, FIRST_LIBC_SIGNAL = 32, LAST_LIBC_SIGNAL = 34 };
enum { LARGEST_SIGNAL_FRAME = 64 * 1024 };

#define DEFAULT_ACTION ((signal_handler *)(void *)SIG_DFL)
#define IGNORING_ACTION ((signal_handler *)(void *)SIG_IGN)
#define LACKS_SIGINFO (UINT64_C(1) << 63)

__thread uint64_t handlers_begun;
__thread bool handler_made_eintr, handler_has_run;

/* The function that each stand-in is for, and whether the app left out SA_SIGINFO, which we need. */
static _Atomic uint64_t handlers[MAX_HANDLERS];
static bool is_watching;
static _Atomic bool leaves_defaults;

static bool is_fault(int signal) {
    return FAULT_SIGNALS & SIGNAL_BIT(signal);
}

static long swap_action(int signal, const struct kernel_action *action, struct kernel_action *before) {
    return system_call(SYS_rt_sigaction, signal, action, before, sizeof action->mask);
}

/* ---- A fault for which the app has no handler ---- */

/* The instruction faults again, so the core dump and the kernel's log show it as they would have. */
SIGNAL_ENTRY static void on_unhandled_fault(int signal, siginfo_t *info, void *context) {
    if (fault_examine(info, context))
        return;
    if (swap_action(signal, &(struct kernel_action){0}, NULL) != 0) /* a blocked fault gets the default too */
        ((ucontext_t *)context)->uc_sigmask.__val[0] |= SIGNAL_BIT(signal);
    bool comes_again = info->si_code > 0 && !(signal == SIGBUS && info->si_code == BUS_MCEERR_AO);
    if (!comes_again)
        resend_to_self(info);
}

enum { UNHANDLED_FAULT_FLAGS = SA_SIGINFO | SA_ONSTACK | SA_RESTART };

/* ---- The stand-ins ---- */

/* Not so if the app has got hold of a stand-in, and calls it with the signal's number alone. */
static bool is_signal_frame(const void *info, const void *context) {
    uintptr_t here = (uintptr_t)__builtin_frame_address(0);
    return (uintptr_t)info - here < LARGEST_SIGNAL_FRAME && (uintptr_t)context - here < LARGEST_SIGNAL_FRAME;
}

/* False if the signal is not the app's to handle. */
SIGNAL_ENTRY __attribute__((noinline)) static bool hear(int signal, const siginfo_t *info, ucontext_t *context) {
    if (!is_signal_frame(info, context))
        return true;
    if (is_fault(signal) && fault_examine(info, context))
        return false;
    /* A crash handler goes back to the default to die. We have heard of that fault, and its stack may be full. */
    if (is_fault(signal) && !leaves_defaults)
        leaves_defaults = true;
    handlers_begun |= SIGNAL_BIT(signal);
    handler_has_run = true;
    handler_made_eintr |= context_may_have_eintr(context);
    return true;
}

__attribute__((noinline)) static void stand_in(int signal, siginfo_t *info, void *context, unsigned index) {
    if (hear(signal, info, context))
        ((signal_handler *)(handlers[index] & ~LACKS_SIGINFO))(signal, info, context);
}

// clang-format off
#define EIGHT(X, high) X(high, 0) X(high, 1) X(high, 2) X(high, 3) X(high, 4) X(high, 5) X(high, 6) X(high, 7)
#define SIXTY_FOUR(X) EIGHT(X, 0) EIGHT(X, 1) EIGHT(X, 2) EIGHT(X, 3) EIGHT(X, 4) EIGHT(X, 5) EIGHT(X, 6) EIGHT(X, 7)
// clang-format on
#define DEFINE_STAND_IN(high, low)                                                                                     \
    static void stand_in_##high##low(int signal, siginfo_t *info, void *context) {                                     \
        stand_in(signal, info, context, 8 * (high) + (low));                                                           \
    }
#define NAME_STAND_IN(high, low) stand_in_##high##low,
SIXTY_FOUR(DEFINE_STAND_IN)
static signal_handler *const stand_ins[MAX_HANDLERS] = {SIXTY_FOUR(NAME_STAND_IN)};

/* The function that a stand-in is for, as in `handlers`; 0 for any other function. */
static uint64_t behind(signal_handler *function) {
    for (unsigned index = 0; index < MAX_HANDLERS && handlers[index]; index++)
        if (stand_ins[index] == function)
            return handlers[index];
    return 0;
}

static bool is_unheard(signal_handler *function) {
    return function != DEFAULT_ACTION && function != IGNORING_ACTION && function != on_unhandled_fault &&
           !behind(function);
}

/* The function itself, once all are in use. */
static signal_handler *stand_in_for(signal_handler *function, bool has_siginfo) {
    uint64_t wanted = (uintptr_t)function | (has_siginfo ? 0 : LACKS_SIGINFO);
    for (unsigned index = 0; index < MAX_HANDLERS; index++) {
        uint64_t found = 0;
        if (atomic_compare_exchange_strong(&handlers[index], &found, wanted) || found == wanted)
            return stand_ins[index];
    }
    return function;
}

/* ---- Actions ---- */

static bool needs_watching(int signal, signal_handler *function) {
    return function == DEFAULT_ACTION && is_fault(signal) && !leaves_defaults;
}

/* False if there is nothing to change. */
static bool wrap(int signal, struct kernel_action *action) {
    signal_handler *function = action->handler;
    if (!is_watching)
        return false;
    if (needs_watching(signal, function)) {
        action->handler = on_unhandled_fault;
        action->flags = UNHANDLED_FAULT_FLAGS;
    } else if (is_unheard(function)) {
        action->handler = stand_in_for(function, action->flags & SA_SIGINFO);
        action->flags |= action->handler == function ? 0 : SA_SIGINFO;
    }
    return action->handler != function;
}

void handlers_wrap(int signal, struct sigaction *action) {
    struct kernel_action wrapped = {.handler = action->sa_sigaction, .flags = (unsigned)action->sa_flags};
    wrap(signal, &wrapped);
    action->sa_sigaction = wrapped.handler;
    action->sa_flags = (int)wrapped.flags;
}

void handlers_unwrap(struct sigaction *action) {
    uint64_t handler = behind(action->sa_sigaction);
    if (handler) {
        action->sa_sigaction = (signal_handler *)(handler & ~LACKS_SIGINFO);
        action->sa_flags &= handler & LACKS_SIGINFO ? ~SA_SIGINFO : ~0;
    } else if (action->sa_sigaction == on_unhandled_fault) {
        action->sa_handler = SIG_DFL;
        action->sa_flags = 0;
    } else if (action->sa_handler == SIG_DFL && action->sa_flags & SA_RESETHAND) {
        action->sa_flags &= ~SA_SIGINFO; /* Linux leaves ours behind, though POSIX has it cleared */
    }
}

void handlers_adopt(int signal) {
    struct kernel_action action = {0};
    if (!is_watching || swap_action(signal, NULL, &action) != 0 || !wrap(signal, &action))
        return;
    if (action.handler == on_unhandled_fault)
        kernel_action_complete(&action);
    swap_action(signal, &action, NULL);
}

bool handlers_are_all_heard(void) {
    for (int signal = 1; signal <= LAST_SIGNAL; signal++) {
        struct kernel_action action = {0};
        bool is_apps = signal != our_signal && (signal < FIRST_LIBC_SIGNAL || signal > LAST_LIBC_SIGNAL);
        if (is_apps && (swap_action(signal, NULL, &action) != 0 || is_unheard(action.handler)))
            return false;
    }
    return true;
}

void handlers_start(void) {
    is_watching = true;
    for (int signal = 1; signal <= LAST_SIGNAL; signal++)
        if (is_fault(signal))
            handlers_adopt(signal);
}

void handlers_leave_defaults(void) {
    if (!is_watching)
        return;
    leaves_defaults = true;
    for (int signal = 1; signal <= LAST_SIGNAL; signal++) {
        struct kernel_action action = {0};
        if (is_fault(signal) && swap_action(signal, NULL, &action) == 0 && action.handler == on_unhandled_fault)
            swap_action(signal, &(struct kernel_action){0}, NULL);
    }
}

void handlers_stop(void) {
    handlers_leave_defaults();
    is_watching = false;
}
