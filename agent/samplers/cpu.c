/* A thread's CPU time is cut into stretches. Each has one sample, at a random point, that weighs as much as the
 * stretch is long. The length changes only between stretches, so any window gets a fair estimate of any thread.
 *
 *   stretch_start      point
 *         |--------------x-----|--------------x-----|---x------|---x------|      the thread's CPU time
 *         <------ period ------>                    a window has opened: a new period, and a new point
 */
#include "agent/samplers/cpu.h"

#include <sys/param.h>
#include <sys/resource.h>

#include "agent/arch/abi.h"
#include "agent/arch/gvisor.h"
#include "agent/core/capture.h"
#include "agent/core/restart.h"
#include "agent/core/runtime.h"
#include "agent/core/sampler.h"
#include "agent/core/signals.h"
#include "agent/core/thread_names.h"
#include "agent/core/waiting.h"

enum {
    WINDOW_PERIOD = 9901 * 1000, /* 101 Hz, so as not to keep step with work that repeats at round intervals */
    IDLE_PERIOD = 5 * WINDOW_PERIOD,
    PAUSED_PERIOD = 1000 * 1000 * 1000,
    AT_ONCE = 1, /* a time of 0 would disarm the timer */
    MAX_HALVINGS = 3,
    TICKS_IN_A_HURRY = 30,
    TYPES_SERVED = PROFILE_BIT(PROFILE_CPU) | PROFILE_THREAD_STATE_TYPES,
    SAMPLES_BETWEEN_FORGETTING = 256,
    STACK_BYTES_TO_PREFETCH = 3072,
};

/* Its times are on the thread's CPU clock. */
struct __attribute__((may_alias)) timer {
    int id;
    bool exists;
    int64_t period, stretch_start, point;
    int64_t first_tick_by; /* for a point that was already past when the timer was armed, when it lapses; else 0 */
    int64_t held_since;
};

static const char our_mark; /* its address comes with each of our signals */
static _Atomic unsigned halvings;
static _Atomic int hurried_ticks; /* that are left */
static bool has_timers;

static struct timer *timer_of(struct thread *thread) {
    _Static_assert(sizeof(struct timer) <= sizeof thread->timer_data, "a thread has room for its timer");
    return (struct timer *)thread->timer_data;
}

/* ---- The timer ---- */

void cpu_slow_down(void) {
    halvings = halvings < MAX_HALVINGS ? halvings + 1 : MAX_HALVINGS;
}

static int64_t wanted_period(void) {
    if (agent_open_types() & TYPES_SERVED || hurried_ticks > 0)
        return (int64_t)WINDOW_PERIOD << halvings;
    unsigned served = TYPES_SERVED | (runtime_now->tick ? PROFILE_MEMORY_TYPES : PROFILE_BIT(PROFILE_HEAP));
    return agent_control->allowed & served ? IDLE_PERIOD : PAUSED_PERIOD;
}

static void set_timer(const struct timer *timer, int flags, int64_t first, int64_t period) {
    enum { SECOND = 1000000000 };
    struct itimerspec times = {{period / SECOND, period % SECOND}, {first / SECOND, first % SECOND}};
    system_call(SYS_timer_settime, timer->id, flags, &times, NULL);
}

static void disarm(const struct timer *timer) {
    set_timer(timer, 0, 0, 0);
}

static int64_t kernel_tick(void) {
    static int64_t length;
    struct timespec resolution = {0};
    if (!length && system_call(SYS_clock_getres, CLOCK_MONOTONIC_COARSE, &resolution) == 0)
        length = resolution.tv_nsec < WINDOW_PERIOD ? resolution.tv_nsec : WINDOW_PERIOD;
    return length;
}

static int64_t random_offset(struct thread *thread, int64_t period) {
    return (int64_t)(thread_random(thread) % (uint64_t)period);
}

/* The kernel looks at the timer only on its ticks, so a sample comes up to a tick late, and a short thread would lose
 * its end. Starting the first stretch a tick early gives every tick in the thread's life the same chance. */
static void arm(struct thread *thread) {
    struct timer *timer = timer_of(thread);
    timer->period = wanted_period();
    timer->stretch_start = agent_clock(CLOCK_THREAD_CPUTIME_ID) - kernel_tick();
    int64_t offset = random_offset(thread, timer->period);
    int64_t delay = offset - kernel_tick();
    bool is_past = delay <= 0;
    timer->point = timer->stretch_start + offset;
    timer->first_tick_by = is_past ? timer->point + kernel_tick() : 0;
    set_timer(timer, 0, is_past ? AT_ONCE : delay, timer->period);
}

/* Returns how many stretches this signal stands for. */
static unsigned next_stretch(struct thread *thread, unsigned overruns) {
    struct timer *timer = timer_of(thread);
    unsigned stretches = 1 + overruns;
    timer->stretch_start += stretches * timer->period;
    timer->point += stretches * timer->period;
    /* A point before the thread's start belongs to this tick only if no earlier tick would have taken it. */
    bool has_lapsed = timer->first_tick_by && agent_clock(CLOCK_THREAD_CPUTIME_ID) > timer->first_tick_by;
    int64_t period = wanted_period();
    if (period != timer->period || timer->first_tick_by) {
        timer->first_tick_by = 0;
        timer->period = period;
        timer->point = timer->stretch_start + random_offset(thread, period);
        set_timer(timer, TIMER_ABSTIME, timer->point > 0 ? timer->point : AT_ONCE, period);
    }
    return has_lapsed ? stretches - 1 : stretches;
}

/* ---- The signal handler ---- */

static struct record record_of(const struct thread *thread, int64_t nanoseconds, unsigned samples, unsigned depth) {
    return (struct record){
        .type = RECORD_CPU, .amount = nanoseconds, .count = samples, .thread = thread->index, .depth = depth};
}

static void take_sample(const struct sample *sample, int64_t period, unsigned stretches) {
    struct thread *thread = sample->thread;
    struct segment *segment = sample->segment;
    bool is_in_wait = wait_is_under_way(segment, sample->registers);
    stack_capture(&thread->handler_stack, sample);
    struct record record = record_of(thread, stretches * period, stretches, thread->handler_stack.depth);
    record.flags = is_in_wait ? RECORD_IN_WAIT : 0;
    segment_push(segment, record, thread->handler_stack.frames);
    if (thread_random(thread) % SAMPLES_BETWEEN_FORGETTING == 0)
        unwind_forget_unknown_code();
}

/* Most of the handler's time would be cache misses, one after another. This lets them overlap. */
static inline void warm_caches(const struct thread *thread, const ucontext_t *context) {
    const struct stack *stack = &thread->handler_stack;
    __builtin_prefetch(agent_control);
    __builtin_prefetch(&agent_process);
    __builtin_prefetch(thread->timer_data);
    if (!agent_open_types())
        return;
    memory_prefetch(&module_table[1], 4 * sizeof *module_table);
    memory_prefetch(stack->native.recent, sizeof stack->native.recent);
    uintptr_t sp = registers_of_context(context).sp, used = thread->bounds.top - sp;
    memory_prefetch((const void *)sp, used < STACK_BYTES_TO_PREFETCH ? used : STACK_BYTES_TO_PREFETCH);
    __builtin_prefetch(stack->frames);
    const struct segment *segment = agent_process.segment;
    if (segment)
        __builtin_prefetch(
            &segment->ring[atomic_load_explicit(&segment->header.head, memory_order_relaxed) % RING_WORDS]);
}

static inline void on_timer(struct thread *thread, const siginfo_t *info, ucontext_t *context) {
    /* This is also the first call to meet a seccomp filter that was installed unseen, and the fuse hears of it. */
    if (UNLIKELY(fault_unblock(NULL) != 0)) {
        fault_note_refusal();
        return;
    }
    warm_caches(thread, context);
    if (!timer_of(thread)->exists || thread->signal_holds)
        return;
    int64_t period = timer_of(thread)->period; /* before next_stretch changes it */
    unsigned stretches = next_stretch(thread, (unsigned)info->si_overrun);
    agent_keep_in_touch();
    if (runtime_now->tick)
        runtime_now->tick();
    struct segment *segment = agent_process.segment;
    if (!segment)
        return;
    if (waiting.is_announced)
        wait_end_direct_runs(&segment->header);
    const struct sample sample = {.type = RECORD_CPU,
                                  .segment = segment,
                                  .thread = thread,
                                  .registers = registers_of_context(context),
                                  .context = context};
    if (stretches && agent_open_types() & TYPES_SERVED)
        take_sample(&sample, period, stretches);
    if (hurried_ticks > 0)
        hurried_ticks--;
    TELL_SAMPLERS(chores, &sample);
}

HOT SIGNAL_ENTRY static void on_signal(int signal, siginfo_t *info, void *context) {
    (void)signal;
    bool is_from_our_timer = info->si_code == SI_TIMER && info->si_value.sival_ptr == &our_mark;
    if (!is_from_our_timer) {
        signals_pass_on(info, context);
        return;
    }
    struct thread *thread = thread_self;
    if (!thread)
        return;
    atomic_store_explicit(&thread->is_in_handler, true, memory_order_relaxed);
    struct work before = work_begin(FAULT_IN_HANDLER, thread->index);
    if (agent_is_on())
        on_timer(thread, info, context);
    restart_if_cut_short(context);
    work_end(before);
    atomic_store_explicit(&thread->is_in_handler, false, memory_order_relaxed);
}

/* ---- CPU time that no signal caught ---- */

static struct segment *segment_in_cpu_window(void) {
    struct segment *segment = agent_process.segment;
    return agent_open_types() & PROFILE_BIT(PROFILE_CPU) ? segment : NULL;
}

static void account_for_hold(struct thread *thread) {
    int64_t missed = agent_clock(CLOCK_THREAD_CPUTIME_ID) - timer_of(thread)->held_since;
    struct segment *segment = segment_in_cpu_window();
    if (!segment)
        return;
    const uint64_t frames[] = {frame_marker(MARKER_SIGNAL_BLOCKED),
                               thread_name_label(thread->name, segment, agent_process.generation)};
    segment_push(segment, record_of(thread, missed, 0, frames[1] ? 2 : 1), frames);
}

static void add_start_routine_and_callers(struct stack *stack, struct segment *segment, struct thread *thread) {
    uintptr_t routine = (uintptr_t)thread->routine;
    struct prober prober = {0};
    bool is_sure;
    stack->native.frames[0] = (struct native_frame){.pc = routine, .module = modules_find(&prober, routine, &is_sure)};
    stack_add_native(stack, segment, 0, 1);
    unwind(thread->starter, &thread->bounds, &stack->native);
    stack_add_walk(stack, segment);
}

/* On a crowded machine a thread can run for long without meeting a tick. Only how it began is known now. */
static void account_for_missed_ticks(struct thread *thread) {
    const struct timer *timer = timer_of(thread);
    struct segment *segment = segment_in_cpu_window();
    if (!segment)
        return;
    int64_t overdue = agent_clock(CLOCK_THREAD_CPUTIME_ID) - kernel_tick() - timer->point;
    if (overdue < 0)
        return;
    struct stack *stack = &thread->handler_stack;
    stack->depth = 0;
    stack_add(stack, frame_marker(MARKER_NOT_SAMPLED));
    if (thread->routine)
        add_start_routine_and_callers(stack, segment, thread);
    stack_add_thread_name(stack, segment, thread);
    unsigned stretches = 1 + overdue / timer->period;
    segment_push(segment, record_of(thread, stretches * timer->period, stretches, stack->depth), stack->frames);
}

/* ---- What core calls ---- */

/* Each timer takes one of the pending signals that all the user's processes share. A low limit is meant, and is all
 * the app's. */
static unsigned share_of_pending_signals(void) {
    enum { LOWEST_USUAL_LIMIT = 1024, SHARE = 8 };
    struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
    system_call(SYS_prlimit64, 0, RLIMIT_SIGPENDING, NULL, &limit);
    return limit.rlim_cur < LOWEST_USUAL_LIMIT ? 0 : (unsigned)MIN(limit.rlim_cur / SHARE, MAX_THREADS);
}

static void start(void) {
    has_timers = !kernel_is_gvisor();
    if (has_timers) {
        signals_start(on_signal);
        return;
    }
    agent_set_types(0, TYPES_SERVED);
    if (agent_control->wanted & TYPES_SERVED)
        agent_report("there are no cpu, wall or threads profiles under gVisor, whose CPU timers would interrupt the "
                     "app's waits; run a replica outside the sandbox for those");
}

/* A timer that is gone cannot be armed again by a handler that is still running. */
static void stop(void) {
    for (unsigned index = 0; index < threads_ever(); index++) {
        struct thread *thread = thread_at(index);
        if (thread->state != THREAD_FREE && timer_of(thread)->exists)
            system_call(SYS_timer_delete, timer_of(thread)->id);
    }
}

static bool create_timer(struct thread *thread) {
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = our_signal};
    event.sigev_value.sival_ptr = (void *)&our_mark;
    event._sigev_un._tid = thread->tid;
    /* No two living threads have the same index, so this bounds the timers. */
    return thread->index < share_of_pending_signals() &&
           system_call(SYS_timer_create, CLOCK_THREAD_CPUTIME_ID, &event, &timer_of(thread)->id) == 0;
}

static void thread_began(struct thread *thread) {
    if (!agent_is_on() || !has_timers)
        return;
    struct timer *timer = timer_of(thread);
    timer->exists = create_timer(thread);
    if (!timer->exists)
        agent_report("some threads have no CPU samples, because timer_create failed or would take too much of the "
                     "limit on pending signals; raise ulimit -i to 1024 and 8 for each thread, or allow the call in "
                     "the sandbox");
    else if (thread->signal_holds)
        timer->held_since = agent_clock(CLOCK_THREAD_CPUTIME_ID);
    else
        arm(thread);
}

static void thread_ending(struct thread *thread) {
    struct timer *timer = timer_of(thread);
    if (!timer->exists || !agent_is_on())
        return;
    timer->exists = false;
    system_call(SYS_timer_delete, timer->id);
    if (thread->signal_holds)
        account_for_hold(thread);
    else
        account_for_missed_ticks(thread);
}

static void signal_held(struct thread *thread, bool is_held) {
    struct timer *timer = timer_of(thread);
    if (!timer->exists || !agent_is_on())
        return;
    if (is_held) {
        disarm(timer);
        timer->held_since = agent_clock(CLOCK_THREAD_CPUTIME_ID);
    } else {
        account_for_hold(thread);
        arm(thread);
    }
}

/* The caller's timer speeds up at once, and the others' at their next signals. */
static void hurry_ticks(void) {
    hurried_ticks = TICKS_IN_A_HURRY;
    struct thread *thread = thread_self;
    if (thread && timer_of(thread)->exists && !thread->signal_holds && timer_of(thread)->period > wanted_period())
        arm(thread);
}

/* libc does not report the end of the thread that calls exit. */
static void exited(void) {
    if (thread_self && agent_open_types() & PROFILE_BIT(PROFILE_CPU) && agent_is_ours())
        thread_ending(thread_self);
}

static const struct sampler cpu = {
    .start = start,
    .stop = stop,
    .exited = exited,
    .thread_began = thread_began,
    .thread_ending = thread_ending,
    .signal_held = signal_held,
    .hurry_ticks = hurry_ticks,
};
REGISTER_SAMPLER(cpu);
