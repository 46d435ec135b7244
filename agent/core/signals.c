#include "agent/core/signals.h"

#include "agent/arch/contexts.h"
#include "agent/core/next.h"
#include "agent/core/resend.h"
#include "agent/core/restart.h"
#include "agent/core/sampler.h"

enum { LAST_SIGNAL = 64 };

/* The kernel's frame can take 3.6 KiB, and the handler takes about 1. */
enum { SMALLEST_SIGNAL_STACK = 6 * 1024 };

DECLARE_NEXT(sigaction, NULL);

int our_signal = USUAL_SIGNAL;
static signal_handler *our_handler;
static bool installed;
/* What the app set for our signal. There are two, so that the handler can read one while the other is written. */
static struct sigaction app_actions[2];
static _Atomic unsigned app_action_now;
static _Atomic uint64_t guarded; /* see needs_guard */

FOLLOWS_ARGUMENT static struct sigaction copy_of_action(const struct sigaction *action) {
    return *action;
}

FOLLOWS_ARGUMENT static void store_action(struct sigaction *out, struct sigaction action) {
    *out = action;
}

FOLLOWS_ARGUMENT static uint64_t mask_of_argument(const sigset_t *set) {
    return mask_of(set);
}

static void add_our_signal(sigset_t *set) {
    mask_store(set, mask_of(set) | OUR_SIGNAL_BIT);
}

static void set_hold(struct thread *thread, enum signal_hold reason, bool holds) {
    bool was_held = thread->signal_holds != 0;
    if (holds)
        thread->signal_holds |= reason;
    else
        thread->signal_holds &= ~reason;
    bool is_held = thread->signal_holds != 0;
    if (is_held != was_held)
        TELL_SAMPLERS(signal_held, thread, is_held);
}

/* ---- The handler: ours, which calls the app's ---- */

static const struct sigaction *app_action(void) {
    return &app_actions[app_action_now];
}

static void set_app_action(struct sigaction action) {
    app_actions[!app_action_now] = action;
    app_action_now = !app_action_now;
}

static bool is_handler(const struct sigaction *action) {
    return action->sa_handler != SIG_DFL && action->sa_handler != SIG_IGN;
}

static int install(struct sigaction *before) {
    const struct sigaction *app = app_action();
    int restarts = is_handler(app) ? app->sa_flags & SA_RESTART : SA_RESTART;
    struct sigaction ours = {.sa_sigaction = our_handler, .sa_flags = SA_SIGINFO | SA_ONSTACK | restarts};
    mask_store(&ours.sa_mask, BLOCKABLE_SIGNALS);
    if (!agent_is_on()) { /* so signals_pass_on may not set the app's mask itself */
        ours.sa_mask = app->sa_mask;
        ours.sa_flags |= app->sa_flags & SA_NODEFER;
    }
    return LIBC(sigaction)(our_signal, &ours, before);
}

void signals_start(signal_handler *handler) {
    our_handler = handler;
    installed = install(&app_actions[0]) == 0;
}

/* A signal that is ignored again is dropped, even if it is already on its way. */
void signals_stop(void) {
    if (installed && is_handler(app_action())) {
        install(NULL);
    } else if (installed) {
        installed = false;
        LIBC(sigaction)(our_signal, app_action(), NULL);
    }
}

void signals_pass_on(siginfo_t *info, ucontext_t *context) {
    uint64_t mask = mask_of(&context->uc_sigmask);
    if (thread_self && thread_self->believes_blocked && mask_is_everything(mask) && agent_is_ours()) {
        /* The app believes that this thread blocks it. From now on it does. */
        thread_self->believes_blocked = false;
        set_hold(thread_self, HOLD_SIGNAL_BLOCKED, true);
        resend_and_block(info, context);
        return;
    }
    /* The rest is what the kernel would have done. */
    struct sigaction action = *app_action();
    if (!is_handler(&action)) {
        restart_if_cut_short(context);
        return;
    }
    handler_has_run = true;
    handler_made_eintr |= context_may_have_eintr(context);
    if (action.sa_flags & SA_RESETHAND)
        set_app_action((struct sigaction){0});
    mask |= mask_of(&action.sa_mask);
    if (!(action.sa_flags & SA_NODEFER))
        mask |= OUR_SIGNAL_BIT;
    signals_set_mask(mask);
    action.sa_sigaction(our_signal, info, context);
}

/* The app sized its signal stack for one handler, so ours must not arrive on top of that one. */
static bool needs_guard(const struct sigaction *action) {
    return (action->sa_flags & (SA_ONSTACK | SA_NODEFER)) == SA_ONSTACK &&
           !(mask_of(&action->sa_mask) & OUR_SIGNAL_BIT);
}

/* A guarded handler has our signal added to its mask, which the app is not shown. */
static int change_other_action(int signal, const struct sigaction *action, struct sigaction *before) {
    bool was_guarded = guarded & SIGNAL_BIT(signal), is_guarded = false;
    struct sigaction changed;
    if (action) {
        changed = copy_of_action(action);
        is_guarded = installed && needs_guard(&changed);
        if (is_guarded)
            add_our_signal(&changed.sa_mask);
        handlers_wrap(signal, &changed);
    }
    int result = LIBC(sigaction)(signal, action ? &changed : NULL, before);
    if (result != 0)
        return result;
    if (action && is_guarded != was_guarded)
        guarded ^= SIGNAL_BIT(signal);
    if (before)
        handlers_unwrap(before);
    if (before && was_guarded)
        mask_store(&before->sa_mask, mask_of(&before->sa_mask) & ~OUR_SIGNAL_BIT);
    return 0;
}

int signals_change_action(int signal, const struct sigaction *action, struct sigaction *before) {
    if (signal < 1 || signal > LAST_SIGNAL || (signal == our_signal && !installed))
        return LIBC(sigaction)(signal, action, before);
    if (signal != our_signal)
        return change_other_action(signal, action, before);
    /* After vfork, app_actions is the parent's. */
    if (agent_is_on() && !agent_is_ours())
        return LIBC(sigaction)(signal, action, before);

    struct sigaction old = *app_action();
    if (action) {
        set_app_action(copy_of_action(action));
        install(NULL);
    }
    if (before)
        store_action(before, old);
    return 0;
}

/* ---- The mask. signal_mask.h draws its states. ---- */

uint64_t signals_set_mask(uint64_t mask) {
    uint64_t before = 0;
    system_call(SYS_rt_sigprocmask, SIG_SETMASK, &mask, &before, sizeof mask);
    return before;
}

bool signals_follow_masks(void) {
    return installed;
}

static enum mask_state mask_state(const struct thread *thread) {
    if (thread->signal_holds & HOLD_SIGNAL_BLOCKED)
        return MASK_BLOCKED;
    return thread->believes_blocked ? MASK_PRETENDED : MASK_OPEN;
}

static inline void hold_for_mask(struct thread *thread, bool blocked) {
    bool was_blocked = mask_state(thread) == MASK_BLOCKED;
    if (LIKELY(blocked == was_blocked) || !agent_is_ours())
        return;
    set_hold(thread, HOLD_SIGNAL_BLOCKED, blocked);
    if (blocked)
        agent_report(
            "a thread has no CPU samples while it blocks the agent's signal for its own use; block SIGURG "
            "before any thread starts or handler runs, and leave SIGWINCH alone, so that the agent can use that");
}

static void adopt_mask(struct thread *thread, uint64_t mask) {
    enum mask_transition transition = mask_transition(MASK_OPEN, SIG_SETMASK, mask, is_handler(app_action()));
    thread->believes_blocked = transition == MASK_TO_PRETENDED;
    hold_for_mask(thread, transition == MASK_TO_BLOCKED);
    signals_set_mask(thread->believes_blocked ? mask & ~OUR_SIGNAL_BIT : mask);
}

/* ---- Moving to the spare signal ---- */

static bool app_has_named_spare;

/* The bytes that are left of the signal stack, if the thread is on it; else SIZE_MAX. */
static size_t signal_stack_left(void) {
    stack_t now = {0};
    system_call(SYS_sigaltstack, NULL, &now);
    return now.ss_flags & SS_ONSTACK ? (uintptr_t)&now - (uintptr_t)now.ss_sp : SIZE_MAX;
}

static bool names_spare(uint64_t mask) {
    return mask & SIGNAL_BIT(SPARE_SIGNAL) && !mask_is_everything(mask);
}

/* Another thread's mask and timer are not ours to change, nor is the mask that a handler's return would put back. To
 * give the signal its action back would drop one that is pending. */
static bool may_move(void) {
    uint64_t pending = 0;
    struct sigaction spare = {0};
    return our_signal == USUAL_SIGNAL && threads_alive() == 1 && !handler_has_run && !app_has_named_spare &&
           agent_is_ours() && signal_stack_left() == SIZE_MAX && !system_call_is_forbidden(SYS_timer_create) &&
           system_call(SYS_rt_sigpending, &pending, sizeof pending) == 0 &&
           !(pending & (OUR_SIGNAL_BIT | SIGNAL_BIT(SPARE_SIGNAL))) &&
           LIBC(sigaction)(SPARE_SIGNAL, NULL, &spare) == 0 && !is_handler(&spare);
}

static void move_guards(void) {
    for (int signal = 1; signal <= LAST_SIGNAL; signal++) {
        struct sigaction action;
        if (!(guarded & SIGNAL_BIT(signal)) || LIBC(sigaction)(signal, NULL, &action) != 0)
            continue;
        uint64_t apps = mask_of(&action.sa_mask) & ~SIGNAL_BIT(USUAL_SIGNAL);
        if (apps & SIGNAL_BIT(SPARE_SIGNAL))
            guarded &= ~SIGNAL_BIT(signal);
        mask_store(&action.sa_mask, apps | SIGNAL_BIT(SPARE_SIGNAL));
        LIBC(sigaction)(signal, &action, NULL);
    }
}

/* The thread has no timer. */
static void move_to_spare_signal(struct thread *thread) {
    uint64_t mask = signals_set_mask(BLOCKABLE_SIGNALS);
    if (thread->believes_blocked && mask_is_everything(mask))
        mask |= OUR_SIGNAL_BIT;
    struct sigaction for_usual = *app_action(), for_spare = {0};
    our_signal = SPARE_SIGNAL;
    set_app_action(for_spare);
    install(&for_spare);
    set_app_action(for_spare);
    move_guards();
    change_other_action(USUAL_SIGNAL, &for_usual, NULL);
    adopt_mask(thread, mask);
}

static void move_if_meant(struct thread *thread, int how, uint64_t set) {
    if (UNLIKELY(names_spare(set)))
        app_has_named_spare = true;
    if (LIKELY(mask_transition(mask_state(thread), how, set, is_handler(app_action())) != MASK_TO_BLOCKED) ||
        !may_move())
        return;
    TELL_SAMPLERS(thread_ending, thread);
    move_to_spare_signal(thread);
    TELL_SAMPLERS(thread_began, thread);
}

/* ---- Changes of the mask ---- */

static inline int change_all_but_ours(mask_function *next, int how, uint64_t mask, sigset_t *before) {
    sigset_t others;
    mask_store(&others, mask & ~OUR_SIGNAL_BIT);
    memset((char *)&others + sizeof mask, 0, sizeof others - sizeof mask); /* libc may read it; the kernel does not */
    return next(how, &others, before);
}

/* The timer stops before the signal is blocked and starts after it is opened, so none of ours is left pending. */
static int make_transition(struct thread *thread, mask_function *next, int how, const sigset_t *set, sigset_t *before) {
    uint64_t mask = mask_of_argument(set);
    int result;
    switch (mask_transition(mask_state(thread), how, mask, is_handler(app_action()))) {
    case MASK_TO_OPEN:
        thread->believes_blocked = false;
        result = next(how, set, before);
        hold_for_mask(thread, false);
        return result;
    case MASK_TO_PRETENDED:
        thread->believes_blocked = true;
        result = change_all_but_ours(next, how, mask, before);
        hold_for_mask(thread, false);
        return result;
    case MASK_STAYS_BLOCKED:
        thread->believes_blocked = true;
        return change_all_but_ours(next, how, mask, before);
    case MASK_TO_BLOCKED:
        hold_for_mask(thread, true);
        break;
    case MASK_UNCHANGED:
        break;
    }
    return next(how, set, before);
}

/* A jump out of a handler keeps the handler's mask. False if that leaves our signal blocked. */
static bool reopen_after_handler(struct thread *thread, size_t stack_left) {
    uint64_t mask = 0;
    system_call(SYS_rt_sigprocmask, SIG_BLOCK, NULL, &mask, sizeof mask);
    if (mask & OUR_SIGNAL_BIT && !thread->signal_holds) {
        if (stack_left < SMALLEST_SIGNAL_STACK || is_handler(app_action()))
            return false;
        thread->believes_blocked = mask_is_everything(mask);
        signals_set_mask(mask & ~OUR_SIGNAL_BIT);
    }
    handlers_begun = 0;
    return true;
}

void signals_before_jump(bool restores_mask) {
    work_way_out = NULL;
    if (restores_mask || !thread_self || !installed || !agent_is_on_and_ours())
        return;
    if (!reopen_after_handler(thread_self, signal_stack_left()))
        agent_report(
            "a thread jumped out of a signal handler with the agent's signal still blocked, and has no CPU samples "
            "until it next changes its mask; use sigsetjmp and siglongjmp");
}

int signals_change_mask(mask_function *next, int how, const sigset_t *set, sigset_t *before) {
    struct thread *thread = thread_self;
    bool is_valid = !set || how == SIG_BLOCK || how == SIG_UNBLOCK || how == SIG_SETMASK;
    if (!thread || !installed || !agent_is_on() || !is_valid)
        return next(how, set, before);
    if (UNLIKELY(handlers_begun & guarded) && signal_stack_left() == SIZE_MAX)
        reopen_after_handler(thread, SIZE_MAX);

    if (set)
        move_if_meant(thread, how, mask_of_argument(set));
    bool believed_blocked = thread->believes_blocked;
    int result = set ? make_transition(thread, next, how, set, before) : next(how, NULL, before);
    /* A longjmp or a handler's return changes the mask unseen, so the belief counts only while the rest is blocked. */
    if (result == 0 && before && believed_blocked && mask_is_everything(mask_of(before)))
        add_our_signal(before);
    return result;
}

static void adopt_inherited_mask(struct thread *thread) {
    uint64_t mask = 0;
    system_call(SYS_rt_sigprocmask, SIG_BLOCK, NULL, &mask, sizeof mask);
    if (names_spare(mask))
        app_has_named_spare = true;
    if (!(mask & OUR_SIGNAL_BIT))
        return;
    if (mask_transition(MASK_OPEN, SIG_SETMASK, mask, is_handler(app_action())) == MASK_TO_BLOCKED && may_move())
        move_to_spare_signal(thread);
    else
        adopt_mask(thread, mask);
}

/* ---- The signal stack: ours, unless the app has one ---- */

static void settle_signal_stack(struct thread *thread) {
    stack_t now = {0};
    system_call(SYS_sigaltstack, NULL, &now);
    bool has_one = !(now.ss_flags & SS_DISABLE);
    if (!has_one && system_call(SYS_sigaltstack, &thread->signal_stack, NULL) == 0)
        now = thread->signal_stack;
    bool too_small = now.ss_size < SMALLEST_SIGNAL_STACK;
    set_hold(thread, HOLD_SMALL_SIGNAL_STACK, too_small);
    if (too_small)
        agent_report("a thread has no CPU samples, because its own signal stack is under 6 KiB, or sigaltstack was "
                     "refused");
}

static bool is_our_stack(const struct thread *thread, const stack_t *stack) {
    return stack->ss_sp == thread->signal_stack.ss_sp;
}

void signals_stack_changed(const stack_t *stack, stack_t *before) {
    struct thread *thread = thread_self;
    if (!thread)
        return;
    if (before && is_our_stack(thread, before))
        *before = (stack_t){.ss_flags = SS_DISABLE};
    if (stack && agent_is_on_and_ours())
        settle_signal_stack(thread);
}

/* ---- Threads ---- */

void signals_begin_thread(struct thread *thread) {
    settle_signal_stack(thread);
    if (installed)
        adopt_inherited_mask(thread);
}

/* The block, and so the signal stack, will go to another thread. */
void signals_end_thread(struct thread *thread) {
    stack_t now = {0};
    if (agent_is_on() && system_call(SYS_sigaltstack, NULL, &now) == 0 && is_our_stack(thread, &now))
        system_call(SYS_sigaltstack, &(stack_t){.ss_flags = SS_DISABLE}, NULL);
}
