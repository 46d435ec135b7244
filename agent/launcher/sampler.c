/* At instants about 20 ms apart, each thread that is on a CPU gives one sample. The weights are steered so that their
 * sum follows the CPU time that the kernel has counted for the app. */
#include "agent/launcher/sampler.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "agent/core/thread_names.h"
#include "agent/core/writer.h"
#include "agent/launcher/go/labels.h"
#include "agent/launcher/remainder.h"
#include "agent/launcher/threads.h"
#include "agent/launcher/tracer.h"

#define USUAL_PERIOD_NS INT64_C(20000000)
#define LONGEST_PERIOD_NS INT64_C(500000000)
#define LONGEST_CATCH_NS INT64_C(50000000)
#define USUAL_STOP_NS INT64_C(5000000)
#define WAKE_UP_NS 20000 /* between taking a thread's CPU and reading the clock */
enum {
    POLL_SHARE = 200,   /* looking for running threads may take one part in this many of a core, or of the app's CPU */
    STEERING_TICKS = 4, /* a difference from the kernel's count is made up over about this many */
    UNEXPLAINED_TICKS = 25,       /* CPU time that finds no sample for this long goes out as not sampled */
    UNEXPLAINED_TICKS_AT_END = 5, /* less than this is sampling error, which the next window makes up */
    REFUSALS_TO_REPORT = 10,      /* in a row; a thread that is ending refuses too */
    STOPS_AT_ONCE = 4,
    LEAST_WEIGHT_SHARE = 20, /* steering leaves a sample one part in this many of a period */
    AVERAGED_TICKS = 8,
    HELD_WORDS = 16 * 1024,
};

struct sampler {
    struct app *app;
    clockid_t app_clock;
    int64_t period;
    int64_t poll_cost, app_cost; /* the usual CPU time of a poll, and of the app between two */
    int64_t app_time, owed;      /* its CPU time at the last tick, and how much of that no sample has carried yet */
    unsigned refusals;           /* in a row */
    bool awaiting_stops;
    struct catching {
        const pid_t *threads;
        size_t count, awaited;
        snapshot_taker *took;
    } catching; /* {0} outside sampler_catch */
    /* This tick's stacks, each after its depth, until their weight is known. */
    uint64_t held[HELD_WORDS];
    size_t held_words, held_count;
    struct threads threads;
    struct snapshot snapshot;
};

void sampler_report_refusal(const struct app *app, int failure) {
    char sentence[NAME_MAX_BYTES];
    snprintf(sentence, sizeof sentence,
             "the launcher may not trace the app (%s), so it has no CPU stacks. The cause is a seccomp or AppArmor "
             "profile, kernel.yama.ptrace_scope above 1, a debugger, a change of user, or a binary with file "
             "capabilities or setuid; lift that, or for Go use podprof.dev/pprof-port",
             strerror(failure));
    segment_report(app->segment, sentence);
}

static void push(struct sampler *sampler, int64_t weight, const uint64_t *frames, size_t depth) {
    sampler->owed -= weight;
    segment_push(sampler->app->segment,
                 (struct record){.amount = (uint64_t)weight, .count = 1, .depth = depth, .type = RECORD_CPU}, frames);
}

static void push_unexplained(struct sampler *sampler, int64_t least_ticks) {
    if (sampler->owed > least_ticks * sampler->period)
        push(sampler, sampler->owed, &(uint64_t){frame_marker(MARKER_NOT_SAMPLED)}, 1);
}

static void move_average(int64_t *average, int64_t latest) {
    *average += (latest - *average) / AVERAGED_TICKS;
}

static void read_app_clock(struct sampler *sampler) {
    int64_t used = clock_now(sampler->app_clock) - sampler->app_time;
    used = MAX(used, 0); /* the clock reads 0 once the app is gone */
    sampler->owed += used;
    sampler->app_time += used;
    move_average(&sampler->app_cost, used);
}

/* A period, moved part of the way to what would settle the account at once. */
static int64_t steered_weight(const struct sampler *sampler) {
    int64_t period = sampler->period, settling = sampler->owed / (int64_t)sampler->held_count;
    return MAX(period + (settling - period) / STEERING_TICKS, period / LEAST_WEIGHT_SHARE);
}

static void push_held(struct sampler *sampler) {
    read_app_clock(sampler);
    if (!sampler->held_count) {
        push_unexplained(sampler, UNEXPLAINED_TICKS);
        return;
    }
    int64_t weight = steered_weight(sampler);
    for (size_t at = 0; at < sampler->held_words; at += 1 + sampler->held[at])
        push(sampler, weight, &sampler->held[at + 1], sampler->held[at]);
    sampler->held_words = sampler->held_count = 0;
}

/* Leaves out the time that the helper has stood in line for a CPU. */
static int64_t own_clock(const struct sampler *sampler) {
    return clock_now(CLOCK_MONOTONIC) - (int64_t)threads_own_wait(&sampler->threads);
}

/* /proc calls a thread running when it only stands in line for a CPU, and counting those would blame the places where
 * threads wake up or give way. Only the one that made way for the helper counts. The kernel adds a wait up when it
 * ends, which it has by now, so its length shows whether it began before the poll. */
static bool was_on_cpu(struct sampler *sampler, struct thread *thread, const struct stop *stop) {
    struct thread_times times;
    if (stop->was_woken)
        return false;
    if (!thread_read_times(&sampler->threads, thread, &times) || times.waited == thread->times.waited)
        return true;
    /* A starved container is rarely caught on a CPU. A thread that was pre-empted in its own code is the next best. */
    bool is_starved = sampler->owed > STEERING_TICKS * sampler->period;
    if (is_starved && !stop->in_call)
        return true;
    bool waited_once = times.turns == thread->times.turns + 1;
    if (!thread->shares_cpu || stop->in_sleep || !waited_once)
        return false;
    int64_t waited = (int64_t)(times.waited - thread->times.waited),
            since_poll = own_clock(sampler) - thread->asked_to_stop;
    return waited <= since_poll + WAKE_UP_NS;
}

static size_t add_thread_name(struct app *app, const struct thread *thread, uint64_t *frames, size_t depth) {
    uint64_t label = thread_name_label(thread_name_id(thread->name, app->status.name), app->segment, app->generation);
    if (label && depth && depth < STACK_MAX_DEPTH)
        frames[depth++] = label;
    return depth;
}

/* Go's threads all have the program's name. */
static void hold_stack(struct sampler *sampler, const struct thread *thread) {
    uint64_t *depth = &sampler->held[sampler->held_words];
    struct app *app = sampler->app;
    if (app->go.bytes)
        *depth = labels_add(app, sampler->snapshot.labels, depth + 1, go_unwind(&sampler->snapshot, app, depth + 1));
    else
        *depth = add_thread_name(app, thread, depth + 1, native_unwind(&sampler->snapshot, app, depth + 1));
    sampler->held_words += 1 + *depth;
    sampler->held_count++;
}

static bool has_room(const struct sampler *sampler) {
    return sampler->held_words + 1 + STACK_MAX_DEPTH <= HELD_WORDS;
}

static void take_snapshot(struct sampler *sampler, const struct tracee_registers *registers) {
    sampler->snapshot.registers = *registers;
    (sampler->app->go.bytes ? go_take_snapshot : native_take_snapshot)(&sampler->snapshot, sampler->app);
}

static size_t place_in_catch(const struct catching *catching, pid_t thread) {
    size_t place = 0;
    while (place < catching->count && catching->threads[place] != thread)
        place++;
    return place;
}

static void take_sample(struct sampler *sampler, const struct stop *stop) {
    if (remainder_continue(sampler->app, stop))
        return;
    struct thread *thread = threads_find(&sampler->threads, stop->thread);
    bool was_asked = thread && thread->asked_to_stop;
    bool wanted = was_asked && !stop->ended && has_room(sampler) && was_on_cpu(sampler, thread, stop);
    size_t place = place_in_catch(&sampler->catching, stop->thread);
    bool is_sought = place < sampler->catching.count;
    if (wanted || (is_sought && !stop->ended))
        take_snapshot(sampler, &stop->registers);
    if (sampler->app->go.bytes || !remainder_begin(sampler->app, stop))
        tracer_resume(stop);
    if (thread)
        thread->asked_to_stop = 0;
    if (wanted)
        hold_stack(sampler, thread);
    sampler->catching.awaited -= is_sought && sampler->catching.awaited;
    if (is_sought && !stop->ended)
        sampler->catching.took(sampler->app, place, &sampler->snapshot);
}

/* A thread that is finishing a call for us has its stack as it was, and needs no stop. False for any other. */
static bool sample_in_remainder(struct sampler *sampler, const struct thread *thread) {
    const struct tracee_registers *registers = remainder_registers(thread->id);
    if (registers && has_room(sampler)) {
        take_snapshot(sampler, registers);
        hold_stack(sampler, thread);
    }
    return registers;
}

static void take_samples(struct sampler *sampler) {
    struct stop stop;
    enum stop_result result;
    while ((result = tracer_next_stop(&stop)) == STOP_FOUND)
        take_sample(sampler, &stop);
    sampler->awaiting_stops = result == STOP_NOT_YET;
    if (result == STOP_NONE_ASKED)
        remainders_forget();
}

static bool ask_to_stop(struct sampler *sampler, pid_t thread) {
    int failure = tracer_ask_to_stop(thread);
    bool may_be_ours = failure == EPERM && sampler->awaiting_stops; /* a catch may have given up on it */
    if (!failure) {
        sampler->refusals = 0;
        sampler->awaiting_stops = true;
    } else if (failure != ESRCH && !may_be_ours && ++sampler->refusals == REFUSALS_TO_REPORT) {
        sampler_report_refusal(sampler->app, failure);
    }
    return !failure;
}

static void stop_running_threads(struct sampler *sampler, int64_t now) {
    struct threads *threads = &sampler->threads;
    size_t asked = 0;
    for (struct thread *thread = threads->all; thread < threads->all + threads->count; thread++) {
        if (thread->asked_to_stop || !thread->runnable || sample_in_remainder(sampler, thread))
            continue;
        if (!ask_to_stop(sampler, thread->id))
            continue;
        thread->asked_to_stop = now;
        if (++asked % STOPS_AT_ONCE == 0)
            take_samples(sampler); /* so that no thread waits for the end of this loop */
    }
}

/* The usual period, or a longer one where polls would take more than their share. */
static int64_t affordable_period(const struct sampler *sampler) {
    int64_t shared_time = MAX(sampler->period, sampler->app_cost); /* a core's, or the app's if that is more */
    int64_t shortest = sampler->poll_cost * POLL_SHARE * sampler->period / shared_time;
    return MIN(MAX(USUAL_PERIOD_NS, shortest), LONGEST_PERIOD_NS);
}

static void tick(struct sampler *sampler) {
    int64_t now = own_clock(sampler);
    push_held(sampler);
    int64_t before = clock_now(CLOCK_THREAD_CPUTIME_ID);
    threads_poll(&sampler->threads);
    move_average(&sampler->poll_cost, clock_now(CLOCK_THREAD_CPUTIME_ID) - before);
    sampler->period = affordable_period(sampler);
    stop_running_threads(sampler, now);
}

/* Never sleeps on a thread, which may be stuck in the kernel for long, yet answers each stop at once. */
static void wait_for_stops(struct sampler *sampler, int64_t nanoseconds) {
    sigset_t stops;
    sigemptyset(&stops);
    sigaddset(&stops, SIGCHLD);
    struct timespec limit = {nanoseconds / 1000000000, nanoseconds % 1000000000};
    bool has_heard = sigtimedwait(&stops, NULL, &limit) > 0;
    if (sampler->awaiting_stops)
        take_samples(sampler);
    /* A thread that is asked as it calls exec may not stop, and comes out with the first thread's id. */
    if (sampler->awaiting_stops && !has_heard && (!remainders_are_open() || app_has_execd(sampler->app)))
        tracer_ask_again(sampler->app->pid);
}

/* Uneven steps cannot keep time with the app's own timers. Ticks that were missed are not made up. */
static int64_t choose_delay(const struct sampler *sampler, int64_t lateness, int64_t random) {
    /* A late helper was kept off the CPU with its whole container, as by a CPU limit. The app is about to have its
     * turn, and that may be over long before a period has passed. */
    bool was_throttled = lateness > sampler->period / 4 && sampler->owed > sampler->period / 2;
    if (was_throttled)
        return random % (MIN(sampler->period, 2 * sampler->app_cost) + 1);
    return sampler->period * 3 / 4 + random % (sampler->period / 2);
}

static bool has_asked_a_thread(const struct threads *threads) {
    for (size_t i = 0; i < threads->count; i++)
        if (threads->all[i].asked_to_stop)
            return true;
    return false;
}

static struct sampler the_sampler; /* large, and only the part in use is ever touched */

void sampler_forget(void) {
    struct sampler *sampler = &the_sampler;
    sampler->owed = sampler->poll_cost = sampler->app_cost = 0;
    sampler->held_words = sampler->held_count = sampler->refusals = 0;
    sampler->awaiting_stops = false;
    remainders_forget();
    tracer_forget();
}

bool sampler_tend(void) {
    if (!remainders_are_open() && !the_sampler.awaiting_stops)
        return false;
    wait_for_stops(&the_sampler, USUAL_PERIOD_NS);
    return true;
}

void sampler_let_go(void) {
    if (the_sampler.awaiting_stops)
        take_samples(&the_sampler);
}

/* One that is too late is let go whenever it stops. */
void sampler_catch(struct app *app, const pid_t *threads, size_t count, snapshot_taker *took) {
    struct sampler *sampler = &the_sampler;
    sampler->app = app;
    sampler->catching = (struct catching){.threads = threads, .took = took};
    while (sampler->catching.count < count) {
        sampler->catching.awaited += ask_to_stop(sampler, threads[sampler->catching.count++]);
        if (sampler->catching.count % STOPS_AT_ONCE == 0)
            take_samples(sampler);
    }
    int64_t now = clock_now(CLOCK_MONOTONIC), deadline = now + LONGEST_CATCH_NS;
    for (; sampler->catching.awaited && sampler->awaiting_stops && now < deadline; now = clock_now(CLOCK_MONOTONIC))
        wait_for_stops(sampler, deadline - now);
    sampler->catching = (struct catching){0};
}

/* So that no thread stands still through the work that follows. */
static void let_stopped_threads_go(struct sampler *sampler) {
    int64_t now = clock_now(CLOCK_MONOTONIC), deadline = now + USUAL_STOP_NS;
    for (; has_asked_a_thread(&sampler->threads) && now < deadline; now = clock_now(CLOCK_MONOTONIC))
        wait_for_stops(sampler, deadline - now);
}

void sampler_run(struct app *app, bool (*is_open)(void), void (*after_tick)(void)) {
    struct sampler *sampler = &the_sampler;
    sampler->app = app;
    sampler->period = USUAL_PERIOD_NS;
    int failure = clock_getcpuclockid(app->pid, &sampler->app_clock);
    if (!failure && !threads_open(&sampler->threads, app->pid))
        failure = errno;
    if (failure) {
        sampler_report_refusal(app, failure);
        wait_for_stops(sampler, LONGEST_PERIOD_NS);
        return;
    }
    tracer_begin();
    sampler->app_time = clock_now(sampler->app_clock);
    int64_t next = clock_now(CLOCK_MONOTONIC);
    unsigned short chance[3] = {(unsigned short)next, (unsigned short)(next >> 16), 1};
    next += nrand48(chance) % sampler->period;
    for (;;) {
        int64_t now = clock_now(CLOCK_MONOTONIC);
        if (now < next) {
            wait_for_stops(sampler, next - now);
            continue;
        }
        if (!is_open())
            break;
        tick(sampler);
        next = now + choose_delay(sampler, now - next, nrand48(chance));
        let_stopped_threads_go(sampler);
        after_tick();
    }
    while (sampler->awaiting_stops && (!remainders_are_open() || has_asked_a_thread(&sampler->threads)))
        wait_for_stops(sampler, USUAL_PERIOD_NS);
    tracer_end();
    threads_close(&sampler->threads);
    push_held(sampler);
    push_unexplained(sampler, UNEXPLAINED_TICKS_AT_END);
}
