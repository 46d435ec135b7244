#include "agent/runtimes/node/stalls.h"

#include "agent/core/agent.h"
#include "agent/samplers/cpu.h"

enum { LONGEST_STALL_NS = 50 * 1000 * 1000, MAX_HALVINGS = 3 };

static _Atomic unsigned halvings;

int64_t v8_stall_begin(void) {
    return agent_clock(CLOCK_THREAD_CPUTIME_ID);
}

void v8_stall_end(int64_t began) {
    unsigned before = halvings;
    if (agent_clock(CLOCK_THREAD_CPUTIME_ID) - began <= LONGEST_STALL_NS || before == MAX_HALVINGS ||
        !atomic_compare_exchange_strong(&halvings, &before, before + 1))
        return;
    cpu_slow_down();
    agent_report("a sample held JavaScript up for more than 50 ms, so samples are now taken less often and profiles "
                 "are coarser; restart the app to get the full rate back");
}

uint64_t v8_heap_period(void) {
    return (uint64_t)HEAP_PERIOD_BYTES << halvings;
}
