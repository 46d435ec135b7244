#include "agent/core/restart.h"

#include "agent/arch/contexts.h"

__thread bool restart_is_asked_for;
__thread int restart_errno_before;

static bool is_only_cause(const ucontext_t *context) {
    uint64_t pending = 0, blocked = context->uc_sigmask.__val[0];
    return !handler_made_eintr && system_call(SYS_rt_sigpending, &pending, sizeof pending) == 0 &&
           !(pending & ~blocked & ~OUR_SIGNAL_BIT) && handlers_are_all_heard();
}

HOT void restart_if_cut_short(ucontext_t *context) {
    if (LIKELY(!context_may_have_eintr(context)) || !is_only_cause(context))
        return;
    /* liburing makes this call itself, past every hook. */
    if (context_repeat_call(context, &(struct prober){0}, SYS_io_uring_enter))
        return;
    restart_is_asked_for = true;
    restart_errno_before = errno;
}
