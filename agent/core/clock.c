/* The time, read past libc, whose clock_gettime an app may have replaced. */
#include "agent/core/agent.h"
#include "agent/core/link.h"

static int (*vdso_clock)(clockid_t, struct timespec *);

void agent_clock_start(void) {
#if defined(__x86_64__)
    vdso_clock = link_find_in_vdso("__vdso_clock_gettime");
#else
    vdso_clock = link_find_in_vdso("__kernel_clock_gettime");
#endif
}

int64_t agent_clock(clockid_t clock) {
    struct timespec now = {0};
    if (vdso_clock)
        vdso_clock(clock, &now);
    else
        system_call(SYS_clock_gettime, clock, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}
