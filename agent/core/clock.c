#include "agent/core/clock.h"

#include "agent/arch/abi.h"
#include "agent/arch/system.h"
#include "agent/core/link.h"

static int (*vdso_clock)(clockid_t, struct timespec *);

void agent_clock_start(void) {
    vdso_clock = link_find_in_vdso(VDSO_CLOCK_FUNCTION);
}

int64_t agent_clock(clockid_t clock) {
    struct timespec now = {0};
    if (vdso_clock)
        vdso_clock(clock, &now);
    else
        system_call(SYS_clock_gettime, clock, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}
