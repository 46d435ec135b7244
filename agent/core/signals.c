#include "agent/core/signals.h"

#include <errno.h>
#include <string.h>

#include "agent/hooks/hook.h"
#include "agent/samplers/cpu.h"

#define BIT_OF(signal) (UINT64_C(1) << ((signal)-1))
#define FAULTS (BIT_OF(SIGSEGV) | BIT_OF(SIGBUS) | BIT_OF(SIGILL) | BIT_OF(SIGFPE) | BIT_OF(SIGTRAP) | BIT_OF(SIGSYS))

/* The kernel's frame can take 3.6 KiB, and the handler takes about 1. */
enum { SMALLEST_SIGNAL_STACK = 6 * 1024 };

static bool installed;
/* What the app set. There are two, so that the handler can read one while the other is written. */
static struct sigaction app_actions[2];
static _Atomic unsigned app_action_now;

static uint64_t first_word(const sigset_t *set) {
    uint64_t word;
    memcpy(&word, set, sizeof word);
    return word;
}

static void set_first_word(sigset_t *set, uint64_t word) {
    memcpy(set, &word, sizeof word);
}

uint64_t signals_set_mask(uint64_t mask) {
    uint64_t before = 0;
    system_call(SYS_rt_sigprocmask, SIG_SETMASK, &mask, &before, sizeof mask);
    return before;
}

static bool is_handler(const struct sigaction *action) {
    return action->sa_handler != SIG_DFL && action->sa_handler != SIG_IGN;
}

/* Only a set that was filled, not built up, has these two signals, which nobody names. */
static bool is_everything(uint64_t mask) {
    return mask & BIT_OF(SIGSTKFLT) && mask & BIT_OF(SIGXFSZ);
}

static void set_app_action(const struct sigaction *action) {
    app_actions[!app_action_now] = *action;
    app_action_now = !app_action_now;
}

/* A real SIGURG has reached a thread that the app believes to block it. From now on it does. */
static void put_back(siginfo_t *info, ucontext_t *context, struct thread *thread) {
    set_first_word(&context->uc_sigmask, first_word(&context->uc_sigmask) | BIT_OF(CPU_SIGNAL));
    thread->believes_blocked = false;
    cpu_set_hold(thread, HOLD_SIGNAL_BLOCKED, true);
    if (info->si_code == SI_TKILL)
        system_call(SYS_rt_tgsigqueueinfo, agent_process.pid, thread->tid, CPU_SIGNAL, info);
    else if (system_call(SYS_rt_sigqueueinfo, agent_process.pid, CPU_SIGNAL, info) != 0)
        system_call(SYS_kill, agent_process.pid, CPU_SIGNAL);
}

__attribute__((noinline)) static void pass_on(siginfo_t *info, ucontext_t *context) {
    uint64_t mask = first_word(&context->uc_sigmask);
    if (thread_self && thread_self->believes_blocked && is_everything(mask) && agent_is_ours()) {
        put_back(info, context, thread_self);
        return;
    }
    struct sigaction action = app_actions[app_action_now];
    if (!is_handler(&action))
        return;
    if (action.sa_flags & SA_RESETHAND)
        set_app_action(&(struct sigaction){0});
    signals_set_mask(mask | first_word(&action.sa_mask) | (action.sa_flags & SA_NODEFER ? 0 : BIT_OF(CPU_SIGNAL)));
    action.sa_sigaction(CPU_SIGNAL, info, context);
}

HOT static void on_signal(int signal, siginfo_t *info, void *context) {
    (void)signal;
    if (!cpu_on_signal(info, context))
        pass_on(info, context);
}

/* ---- The handler ---- */

static int install(struct sigaction *before);

static int set_other_action(int signal, const struct sigaction *action, struct sigaction *before);

HOOK(int, sigaction, int signal, const struct sigaction *action, struct sigaction *before) {
    if (signal != CPU_SIGNAL && installed && signal > 0 && signal <= 64)
        return set_other_action(signal, action, before);
    if (signal != CPU_SIGNAL || !installed || (agent_is_on() && !agent_is_ours()))
        return NEXT(sigaction)(signal, action, before);
    struct sigaction old = app_actions[app_action_now];
    if (action) {
        set_app_action(action);
        install(NULL);
    }
    if (before)
        *before = old;
    return 0;
}

/* The app sized its signal stack for one handler, so ours must not arrive on top of that one. */
static int set_other_action(int signal, const struct sigaction *action, struct sigaction *before) {
    static _Atomic uint64_t guarded;
    bool was_guarded = guarded & BIT_OF(signal);
    bool guards = action && (action->sa_flags & (SA_ONSTACK | SA_NODEFER)) == SA_ONSTACK &&
                  !(first_word(&action->sa_mask) & BIT_OF(CPU_SIGNAL));
    struct sigaction changed;
    if (guards) {
        changed = *action;
        set_first_word(&changed.sa_mask, first_word(&changed.sa_mask) | BIT_OF(CPU_SIGNAL));
    }
    int result = NEXT(sigaction)(signal, guards ? &changed : action, before);
    if (result == 0 && action && guards != was_guarded)
        guarded ^= BIT_OF(signal);
    if (result == 0 && before && was_guarded)
        set_first_word(&before->sa_mask, first_word(&before->sa_mask) & ~BIT_OF(CPU_SIGNAL));
    return result;
}

static int install(struct sigaction *before) {
    const struct sigaction *app = &app_actions[app_action_now];
    struct sigaction ours = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    ours.sa_flags |= is_handler(app) ? app->sa_flags & SA_RESTART : SA_RESTART;
    set_first_word(&ours.sa_mask, ~FAULTS); /* the JVM's own stack walker relies on catching its faults */
    return NEXT(sigaction)(CPU_SIGNAL, &ours, before);
}

void signals_start(void) {
    installed = install(&app_actions[0]) == 0;
}

static sighandler_t set_plain_handler(sighandler_t handler, int flags) {
    struct sigaction before = {0};
    hook_sigaction(CPU_SIGNAL, &(struct sigaction){.sa_handler = handler, .sa_flags = flags}, &before);
    return before.sa_handler;
}

#define SIGNAL_HOOK(name, flags)                                                                                       \
    HOOK(sighandler_t, name, int signal, sighandler_t handler) {                                                       \
        return signal == CPU_SIGNAL ? set_plain_handler(handler, (int)(flags)) : NEXT(name)(signal, handler);          \
    }
SIGNAL_HOOK(signal, SA_RESTART)
SIGNAL_HOOK(bsd_signal, SA_RESTART)
SIGNAL_HOOK(ssignal, SA_RESTART)
SIGNAL_HOOK(sysv_signal, SA_RESETHAND | SA_NODEFER)
SIGNAL_HOOK(__sysv_signal, SA_RESETHAND | SA_NODEFER) /* what `signal` means in strict ISO C */

HOOK(int, sigignore, int signal) {
    return signal == CPU_SIGNAL ? hook_sigaction(signal, &(struct sigaction){.sa_handler = SIG_IGN}, NULL)
                                : NEXT(sigignore)(signal);
}

/* ---- The mask ---- */

static bool stays_open(uint64_t mask) {
    return is_everything(mask) && !is_handler(&app_actions[app_action_now]);
}

static void hold_for_mask(struct thread *thread, bool blocked) {
    if (blocked == !!(thread->timer.holds & HOLD_SIGNAL_BLOCKED) || !agent_is_ours())
        return;
    cpu_set_hold(thread, HOLD_SIGNAL_BLOCKED, blocked);
    if (blocked)
        agent_report("the app blocks SIGURG for its own use, and a thread has no CPU samples while it does");
}

static int change_mask(int (*next)(int, const sigset_t *, sigset_t *), int how, const sigset_t *set, sigset_t *before) {
    struct thread *thread = thread_self;
    if (!thread || !agent_is_on() || (set && how != SIG_BLOCK && how != SIG_UNBLOCK && how != SIG_SETMASK))
        return next(how, set, before);

    uint64_t named = set ? first_word(set) : 0;
    bool believed = thread->believes_blocked, decides = set && (named & BIT_OF(CPU_SIGNAL) || how == SIG_SETMASK);
    bool blocks = named & BIT_OF(CPU_SIGNAL) && how != SIG_UNBLOCK, pretends = blocks && stays_open(named);
    bool stays_blocked = pretends && how == SIG_BLOCK && thread->timer.holds & HOLD_SIGNAL_BLOCKED;
    sigset_t changed;
    if (pretends) {
        set_first_word(&changed, named & ~BIT_OF(CPU_SIGNAL)); /* libc may read the rest, which the kernel ignores */
        memset((char *)&changed + sizeof named, 0, sizeof changed - sizeof named);
        thread->believes_blocked = true;
    } else if (blocks) {
        hold_for_mask(thread, true);
    } else if (decides) {
        thread->believes_blocked = false;
    }
    int result = next(how, pretends ? &changed : set, before);
    if (decides && (pretends || !blocks) && !stays_blocked)
        hold_for_mask(thread, false);
    /* A longjmp or a handler's return changes the mask unseen, so the belief counts only while the rest is blocked. */
    if (result == 0 && before && believed && is_everything(first_word(before)))
        set_first_word(before, first_word(before) | BIT_OF(CPU_SIGNAL));
    return result;
}

HOOK(int, pthread_sigmask, int how, const sigset_t *set, sigset_t *before) {
    return change_mask(NEXT(pthread_sigmask), how, set, before);
}

HOOK(int, sigprocmask, int how, const sigset_t *set, sigset_t *before) {
    return change_mask(NEXT(sigprocmask), how, set, before);
}

HOOK(sighandler_t, sigset, int signal, sighandler_t handler) {
    if (signal != CPU_SIGNAL)
        return NEXT(sigset)(signal, handler);
    struct sigaction before = {0};
    sigset_t ours = {0}, mask = {0};
    set_first_word(&ours, BIT_OF(CPU_SIGNAL));
    hook_sigaction(signal, handler == SIG_HOLD ? NULL : &(struct sigaction){.sa_handler = handler}, &before);
    hook_sigprocmask(handler == SIG_HOLD ? SIG_BLOCK : SIG_UNBLOCK, &ours, &mask);
    return first_word(&mask) & BIT_OF(CPU_SIGNAL) ? SIG_HOLD : before.sa_handler;
}

/* ---- The signal stack: ours, unless the app has one ---- */

static void settle_signal_stack(struct thread *thread) {
    stack_t now = {0};
    system_call(SYS_sigaltstack, NULL, &now);
    if (now.ss_flags & SS_DISABLE)
        system_call(SYS_sigaltstack, &thread->signal_stack, NULL);
    bool too_small = !(now.ss_flags & SS_DISABLE) && now.ss_size < SMALLEST_SIGNAL_STACK;
    cpu_set_hold(thread, HOLD_SMALL_SIGNAL_STACK, too_small);
    if (too_small)
        agent_report("a thread has no CPU samples, because its own signal stack is under 6 KiB");
}

HOOK(int, sigaltstack, const stack_t *stack, stack_t *before) {
    struct thread *thread = thread_self;
    int result = NEXT(sigaltstack)(stack, before);
    if (result != 0 || !thread)
        return result;
    if (before && before->ss_sp == thread->signal_stack.ss_sp)
        *before = (stack_t){.ss_flags = SS_DISABLE};
    if (stack && agent_is_on() && agent_is_ours())
        settle_signal_stack(thread);
    return 0;
}

void signals_begin_thread(struct thread *thread) {
    settle_signal_stack(thread);
    uint64_t mask = 0;
    system_call(SYS_rt_sigprocmask, SIG_BLOCK, NULL, &mask, sizeof mask);
    if (!(mask & BIT_OF(CPU_SIGNAL)))
        return;
    thread->believes_blocked = stays_open(mask);
    if (thread->believes_blocked)
        signals_set_mask(mask & ~BIT_OF(CPU_SIGNAL));
    else
        hold_for_mask(thread, true);
}

void signals_end_thread(struct thread *thread) {
    stack_t now = {0};
    if (agent_is_on() && system_call(SYS_sigaltstack, NULL, &now) == 0 && now.ss_sp == thread->signal_stack.ss_sp)
        system_call(SYS_sigaltstack, &(stack_t){.ss_flags = SS_DISABLE}, NULL);
}
