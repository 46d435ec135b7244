/* The schedules, the queue and the files back end together, with a profiler whose windows end when a test says so. */
#include <glob.h>

#include "common/clock.h"
#include "common/file.h"
#include "sidecar/pipeline.h"
#include "tests/unit/sidecar/scratch.h"

enum { CONTAINERS = 2 };
#define CPU_AND_HEAP (PROFILE_BIT(PROFILE_CPU) | PROFILE_BIT(PROFILE_HEAP))

static struct profiler {
    struct profiler_listener listener;
    unsigned types[CONTAINERS], opened;
    struct fake_window {
        profiler_done *done;
        void *context;
        int64_t duration;
    } windows[CONTAINERS][PROFILE_TYPE_COUNT];
} fake;

struct profiler *profiler_new(struct event_base *loop UNUSED, const struct profiler_options *options,
                              struct error *err UNUSED) {
    fake = (struct profiler){.listener = options->listener};
    return &fake;
}

void profiler_free(struct profiler *profiler UNUSED) {}

unsigned profiler_types(const struct profiler *profiler, size_t container) {
    return profiler->types[container];
}

bool profiler_is_settled(const struct profiler *profiler UNUSED, size_t container UNUSED) {
    return true;
}
const char *profiler_language(const struct profiler *profiler UNUSED, size_t container UNUSED) {
    return "go";
}

void profiler_describe(const struct profiler *profiler UNUSED, size_t container UNUSED, cJSON *status UNUSED) {}

bool profiler_collect(struct profiler *profiler, size_t container, enum profile_type type, int64_t duration,
                      profiler_done *done, void *context, struct error *err UNUSED) {
    assert_null(profiler->windows[container][type].done);
    profiler->windows[container][type] = (struct fake_window){done, context, duration};
    return ++profiler->opened;
}

static void end_windows(size_t container) {
    for (enum profile_type type = 0; type < PROFILE_TYPE_COUNT; type++) {
        struct fake_window *window = &fake.windows[container][type];
        const struct profile profile = {container, type, "go", "bytes", 5, clock_calendar(), SECOND, END_UNKNOWN};
        if (window->done)
            TAKE(window->done)(window->context, fake.types[container] & PROFILE_BIT(type) ? &profile : NULL, "none");
    }
}

void profiler_flush(struct profiler *profiler UNUSED) {
    for (size_t i = 0; i < CONTAINERS; i++)
        end_windows(i);
}

void profiler_pause(struct profiler *profiler, bool paused) {
    if (paused)
        profiler_flush(profiler);
}

static struct event_base *loop;
static struct sidecar_config config;
static struct pipeline pipeline;

static void start(const char *settings) {
    char json[1024];
    snprintf(json, sizeof json,
             "{\"containers\":[{\"name\":\"a\",\"service\":\"shop\"},{\"name\":\"b\",\"types\":[\"cpu\",\"wall\"]}],"
             "\"volume\":\"%s\",\"backend\":{\"kind\":\"files\",\"folder\":\"%s/out\"},\"retrySeconds\":0.1,%s}",
             scratch, scratch, settings);
    struct error err;
    loop = event_base_new();
    if (!sidecar_config_parse(json, &config, &err) || !pipeline_open(&pipeline, loop, &config, -1, &err))
        fail_msg("%s", err.text);
}

/* At least that long: libevent's coarse clock may end a wait early. */
static void run_for(int64_t time) {
    for (int64_t end = clock_steady() + time; time > 0; time = end - clock_steady()) {
        struct timeval timeout = clock_timeval(time);
        event_base_loopexit(loop, &timeout);
        event_base_dispatch(loop);
    }
    event_base_loop(loop, EVLOOP_NONBLOCK);
}

#define RUN_UNTIL(condition)                                                                                           \
    for (int64_t deadline = clock_steady() + 60 * SECOND; !(condition); run_for(MILLISECOND))                          \
    assert_true(clock_steady() < deadline)

static void see_process(size_t container) {
    fake.types[container] = CPU_AND_HEAP;
    fake.listener.changed(fake.listener.context, container);
}

static void on_flushed(void *flushed) {
    *(bool *)flushed = true;
}

static struct queue_counts finish(void) {
    bool flushed = false;
    pipeline_finish(&pipeline, 30 * SECOND, on_flushed, &flushed);
    RUN_UNTIL(flushed);
    struct queue_counts counts = *queue_counts(pipeline.queue);
    pipeline_close(&pipeline);
    sidecar_config_release(&config);
    event_base_free(loop);
    return counts;
}

static size_t files(const char *pattern) {
    glob_t found = {0};
    size_t count = glob(in_scratch(pattern), 0, NULL, &found) == 0 ? found.gl_pathc : 0;
    globfree(&found);
    return count;
}

#define FAST_LOCAL "\"schedule\":{\"intervalSeconds\":0.02,\"windowSeconds\":0.01}"

TEST(a_local_round_opens_together_and_leaves_together) {
    start(FAST_LOCAL);
    see_process(0);
    see_process(1);
    RUN_UNTIL(fake.opened);
    assert_int_equal(fake.opened, 3); /* b may not give its heap */
    assert_int_equal(fake.windows[1][PROFILE_CPU].duration, 10 * MILLISECOND);
    assert_int_equal(fake.windows[0][PROFILE_HEAP].duration, 0);
    end_windows(0);
    run_for(50 * MILLISECOND);
    assert_int_equal(files("out/*/*") + fake.opened, 3);
    end_windows(1);
    RUN_UNTIL(files("out/*/*") == 3);
    assert_int_equal(files("out/shop/a_heap_*Z.pb.gz"), 1);
    finish();
}

TEST(a_pause_keeps_what_was_sampled_and_opens_nothing) {
    start(FAST_LOCAL);
    see_process(1);
    RUN_UNTIL(fake.opened);
    scheduler_pause(&pipeline.scheduler, true);
    RUN_UNTIL(files("out/b/*") == 1);
    run_for(100 * MILLISECOND);
    assert_int_equal(fake.opened, 1);
    scheduler_pause(&pipeline.scheduler, false);
    RUN_UNTIL(fake.opened == 2);
    finish();
}

TEST(a_whole_run_gives_a_file_for_each_type_and_misses_only_a_chosen_one) {
    start("\"schedule\":{\"kind\":\"whole-run\"}");
    assert_int_equal(fake.windows[0][PROFILE_HEAP].duration, PROFILER_UNTIL_FLUSH);
    see_process(0);
    see_process(1);
    struct queue_counts counts = finish();
    assert_int_equal(files("out/a/cpu.pb.gz") + files("out/a/heap.pb.gz") + files("out/b/cpu.pb.gz"), 3);
    assert_int_equal(counts.made, 3);
    assert_int_equal(counts.empty_windows, 1); /* b's wall */
}

TEST(a_jobs_window_waits_for_an_app_that_starts_late_and_then_stops) {
    start("\"job\":true,\"schedule\":{\"intervalSeconds\":86400,\"windowSeconds\":0.01}");
    assert_non_null(fake.windows[1][PROFILE_CPU].done);
    assert_null(fake.windows[0][PROFILE_HEAP].done);
    end_windows(1);
    RUN_UNTIL(fake.windows[1][PROFILE_CPU].done);
    see_process(1);
    run_for(MILLISECOND);
    run_for(10 * MILLISECOND);
    end_windows(1);
    RUN_UNTIL(files("out/b/*") == 1); /* though the other container is still awaited */
    run_for(20 * MILLISECOND);
    assert_null(fake.windows[1][PROFILE_CPU].done);
    struct queue_counts counts = finish();
    assert_int_equal(counts.outcomes[OUTCOME_OK], 1);
    assert_int_equal(counts.empty_windows, 0);
}

static void offer_unasked(void) {
    const struct profile profile = {0, PROFILE_HEAP, "go", "bytes", 5, clock_calendar(), 0, END_KILLED};
    fake.listener.unasked(fake.listener.context, &profile);
}

static void block_the_folder(void) {
    assert_true(file_replace(in_scratch("out"), "", 0, 0600, &(struct error){0}));
}

TEST(an_outage_fills_the_queue_and_its_end_empties_it) {
    start("\"queueBytes\":16384");
    block_the_folder();
    for (int i = 0; i < 5; i++)
        offer_unasked();
    RUN_UNTIL(pipeline.health.holders[CAUSE_STORAGE]);
    assert_int_equal(pipeline.health.holders[CAUSE_QUEUE_FULL], 1);
    size_t waiting = queue_length(pipeline.queue);
    unlink(in_scratch("out"));
    RUN_UNTIL(queue_length(pipeline.queue) == 0);
    assert_int_equal(pipeline.health.holders[CAUSE_STORAGE] + pipeline.health.holders[CAUSE_QUEUE_FULL], 0);
    struct queue_counts counts = finish();
    assert_int_equal(counts.outcomes[OUTCOME_OK], waiting);
    assert_int_equal(counts.outcomes[DROPPED_FULL], 5 - waiting);
}

TEST(what_cannot_be_delivered_is_given_up_after_a_day_or_at_shutdown) {
    start("\"queueBytes\":65536");
    block_the_folder();
    for (int i = 0; i < 3; i++)
        offer_unasked();
    queue_oldest(pipeline.queue)->since -= SECOND * 3600 * UPLOAD_MAX_AGE_HOURS;
    unlink(in_scratch("queue/0000000000000002"));
    RUN_UNTIL(queue_length(pipeline.queue) == 1);
    struct queue_counts counts = finish();
    assert_int_equal(counts.outcomes[DROPPED_EXPIRED], 1);
    assert_int_equal(counts.outcomes[DROPPED_LOST], 1);
    assert_int_equal(counts.outcomes[DROPPED_AT_SHUTDOWN], 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(a_local_round_opens_together_and_leaves_together),
        SCRATCH_TEST(a_pause_keeps_what_was_sampled_and_opens_nothing),
        SCRATCH_TEST(a_whole_run_gives_a_file_for_each_type_and_misses_only_a_chosen_one),
        SCRATCH_TEST(a_jobs_window_waits_for_an_app_that_starts_late_and_then_stops),
        SCRATCH_TEST(an_outage_fills_the_queue_and_its_end_empties_it),
        SCRATCH_TEST(what_cannot_be_delivered_is_given_up_after_a_day_or_at_shutdown),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
