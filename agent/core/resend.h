/* resend.h: sends a signal again that our handler has taken from the app. Signal-safe. */
#pragma once

#include "agent/arch/system.h"
#include "agent/core/signal_mask.h"

static inline void resend_to_self(const siginfo_t *info) {
    long pid = system_call(SYS_getpid), tid = system_call(SYS_gettid);
    if (system_call(SYS_rt_tgsigqueueinfo, pid, tid, info->si_signo, info) != 0)
        system_call(SYS_tgkill, pid, tid, info->si_signo);
}

/* For one that should not have reached this thread. It then waits, or finds another thread. */
static inline void resend_and_block(const siginfo_t *info, ucontext_t *context) {
    int signal = info->si_signo, pid = (int)system_call(SYS_getpid);
    context->uc_sigmask.__val[0] |= SIGNAL_BIT(signal);
    if (info->si_code == SI_TKILL)
        resend_to_self(info);
    else if (system_call(SYS_rt_sigqueueinfo, pid, signal, info) != 0)
        system_call(SYS_kill, pid, signal);
}
