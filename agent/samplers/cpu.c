/* A thread's CPU time is cut into stretches. Each has one sample, at a random point, that weighs as much as the
 * stretch is long. The length changes only between stretches, so any window gets a fair estimate of any thread. */
#include "agent/samplers/cpu.h"

#include "agent/samplers/wall/announce.h"

enum {
    WINDOW_PERIOD = 9901 * 1000, /* 101 Hz, so as not to keep step with work that repeats at round intervals */
    IDLE_PERIOD = 5 * WINDOW_PERIOD,
    PAUSED_PERIOD = 1000 * 1000 * 1000,
    TYPES_SERVED = PROFILE_BIT(PROFILE_CPU) | PROFILE_THREAD_STATE_TYPES,
    SAMPLES_BETWEEN_FORGETTING = 256,
};

static const char our_mark;
static _Atomic unsigned slowdown;

void cpu_slow_down(void) {
    slowdown = slowdown < 3 ? slowdown + 1 : 3;
}

static int64_t wanted_period(void) {
    return agent_open_types() & TYPES_SERVED       ? (int64_t)WINDOW_PERIOD << slowdown
           : agent_control->allowed & TYPES_SERVED ? IDLE_PERIOD
                                                   : PAUSED_PERIOD;
}

static void set_timer(const struct cpu_timer *timer, int flags, int64_t first, int64_t period) {
    enum { SECOND = 1000000000 };
    struct itimerspec times = {{period / SECOND, period % SECOND}, {first / SECOND, first % SECOND}};
    system_call(SYS_timer_settime, timer->id, flags, &times, NULL);
}

static int64_t kernel_tick(void) {
    static int64_t length;
    struct timespec resolution = {0};
    if (!length && system_call(SYS_clock_getres, CLOCK_MONOTONIC_COARSE, &resolution) == 0)
        length = resolution.tv_nsec < WINDOW_PERIOD ? resolution.tv_nsec : WINDOW_PERIOD;
    return length;
}

/* The kernel looks at the timer only on its ticks, so a sample comes up to a tick late, and a short thread would lose
 * its end. Starting the first stretch a tick early gives every tick in the thread's life the same chance. */
static void arm(struct thread *thread) {
    struct cpu_timer *timer = &thread->timer;
    timer->period = wanted_period();
    timer->stretch_start = agent_clock(CLOCK_THREAD_CPUTIME_ID) - kernel_tick();
    int64_t point = (int64_t)(thread_random(thread) % (uint64_t)timer->period), delay = point - kernel_tick();
    timer->point = timer->stretch_start + point;
    timer->first_tick_by = delay <= 0 ? timer->point + kernel_tick() : 0;
    set_timer(timer, 0, delay <= 0 ? 1 : delay, timer->period);
}

void cpu_begin_thread(struct thread *thread) {
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = CPU_SIGNAL};
    event.sigev_value.sival_ptr = (void *)&our_mark;
    event._sigev_un._tid = thread->tid;
    if (!agent_is_on())
        return;
    thread->timer.exists = system_call(SYS_timer_create, CLOCK_THREAD_CPUTIME_ID, &event, &thread->timer.id) == 0;
    if (!thread->timer.exists)
        agent_report("some threads have no CPU samples, because timer_create failed; raise the limit on pending "
                     "signals (ulimit -i), or allow the call in the sandbox");
    else if (!thread->timer.holds)
        arm(thread);
    else
        thread->timer.held_since = agent_clock(CLOCK_THREAD_CPUTIME_ID);
}

static void account_for_hold(struct thread *thread) {
    int64_t missed = agent_clock(CLOCK_THREAD_CPUTIME_ID) - thread->timer.held_since;
    struct segment *segment = agent_process.segment;
    if (segment && agent_open_types() & PROFILE_BIT(PROFILE_CPU))
        segment_push(segment, (struct record){missed, 0, thread->index, 1, RECORD_CPU, 0},
                     (uint64_t[]){frame_marker(MARKER_SIGNAL_BLOCKED)});
}

/* On a crowded machine a thread can run for long without meeting a tick. Only its start routine is known now. */
static void account_for_missed_ticks(struct thread *thread) {
    const struct cpu_timer *timer = &thread->timer;
    struct segment *segment = agent_process.segment;
    if (!segment || !(agent_open_types() & PROFILE_BIT(PROFILE_CPU)))
        return;
    int64_t overdue = agent_clock(CLOCK_THREAD_CPUTIME_ID) - kernel_tick() - timer->point;
    if (overdue < 0)
        return;
    struct stack *stack = &thread->handler_stack;
    uintptr_t routine = (uintptr_t)thread->routine;
    stack->depth = 0;
    stack_add(stack, frame_marker(MARKER_NOT_SAMPLED));
    stack->native.frames[0] = (struct native_frame){
        .pc = routine, .module = routine ? modules_find(&(struct prober){0}, routine, &(bool){0}) : 0};
    stack_add_native(stack, segment, 0, routine ? 1 : 0);
    unsigned count = 1 + overdue / timer->period;
    segment_push(segment, (struct record){count * timer->period, count, thread->index, stack->depth, RECORD_CPU, 0},
                 stack->frames);
}

void cpu_end_thread(struct thread *thread) {
    if (!thread->timer.exists || !agent_is_on())
        return;
    thread->timer.exists = false;
    system_call(SYS_timer_delete, thread->timer.id);
    if (thread->timer.holds)
        account_for_hold(thread);
    else
        account_for_missed_ticks(thread);
}

void cpu_set_hold(struct thread *thread, enum cpu_hold reason, bool held) {
    struct cpu_timer *timer = &thread->timer;
    unsigned before = timer->holds;
    timer->holds = held ? before | reason : before & ~reason;
    if (!timer->exists || !before == !timer->holds || !agent_is_on())
        return;
    if (held) {
        set_timer(timer, 0, 0, 0);
        timer->held_since = agent_clock(CLOCK_THREAD_CPUTIME_ID);
    } else {
        account_for_hold(thread);
        arm(thread);
    }
}

void cpu_stop(void) {
    for (unsigned index = 0; index < threads_ever(); index++)
        if (thread_at(index)->state >= THREAD_LIVE && thread_at(index)->timer.exists)
            set_timer(&thread_at(index)->timer, 0, 0, 0);
}

/* Returns how many stretches this signal stands for. */
static unsigned next_stretch(struct thread *thread, unsigned overruns) {
    struct cpu_timer *timer = &thread->timer;
    timer->stretch_start += (1 + overruns) * timer->period;
    timer->point += (1 + overruns) * timer->period;
    /* A point before the thread's start belongs to this tick only if no earlier tick would have taken it. */
    bool too_late = timer->first_tick_by && agent_clock(CLOCK_THREAD_CPUTIME_ID) > timer->first_tick_by;
    int64_t period = wanted_period();
    if (period != timer->period || timer->first_tick_by) {
        timer->first_tick_by = 0;
        timer->period = period;
        timer->point = timer->stretch_start + (int64_t)(thread_random(thread) % (uint64_t)period);
        set_timer(timer, TIMER_ABSTIME, timer->point > 0 ? timer->point : 1, period);
    }
    return 1 + overruns - too_late;
}

static void take_sample(struct thread *thread, struct segment *segment, ucontext_t *context, struct record record) {
    struct sample sample = {RECORD_CPU, segment, thread, registers_of_context(context), context, 0};
    stack_capture(&thread->handler_stack, &sample);
    record.depth = thread->handler_stack.depth;
    record.flags = waits_under_way(segment, sample.registers.sp) ? RECORD_IN_WAIT : 0;
    segment_push(segment, record, thread->handler_stack.frames);
    if (thread_random(thread) % SAMPLES_BETWEEN_FORGETTING == 0)
        unwind_forget_unknown_code();
}

/* Most of the handler's time would be cache misses, one after another. This lets them overlap. */
static inline void warm_caches(const struct thread *thread, const ucontext_t *context) {
    const struct stack *stack = &thread->handler_stack;
    __builtin_prefetch(agent_control);
    __builtin_prefetch(&agent_process);
    __builtin_prefetch(&thread->timer);
    if (!agent_open_types())
        return;
    memory_prefetch(&module_table[1], 4 * sizeof *module_table);
    memory_prefetch(stack->native.recent, sizeof stack->native.recent);
    uintptr_t sp = registers_of_context(context).sp, used = thread->bounds.top - sp;
    memory_prefetch((const void *)sp, used < 3072 ? used : 3072);
    __builtin_prefetch(stack->frames);
    const struct segment *segment = agent_process.segment;
    if (segment)
        __builtin_prefetch(
            &segment->ring[atomic_load_explicit(&segment->header.head, memory_order_relaxed) % RING_WORDS]);
}

HOT bool cpu_on_signal(const siginfo_t *info, ucontext_t *context) {
    if (info->si_code != SI_TIMER || info->si_value.sival_ptr != &our_mark)
        return false;
    struct thread *thread = thread_self;
    if (thread)
        warm_caches(thread, context);
    if (!thread || !thread->timer.exists || thread->timer.holds || !agent_is_on())
        return true;
    int64_t period = thread->timer.period;
    unsigned count = next_stretch(thread, (unsigned)info->si_overrun);
    agent_keep_in_touch();
    struct segment *segment = agent_process.segment;
    if (count && segment && agent_open_types() & TYPES_SERVED)
        take_sample(thread, segment, context, (struct record){count * period, count, thread->index, 0, RECORD_CPU, 0});
    return true;
}
