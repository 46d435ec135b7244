/* The port's troubles, from a stand-in that replies by script. The integration tests use a real Go server. */
#include <arpa/inet.h>
#include <errno.h>
#include <event2/buffer.h>
#include <event2/http.h>
#include <signal.h>
#include <string.h>

#include "common/clock.h"
#include "common/gzip.h"
#include "common/pprof/pprof.h"
#include "sidecar/profiling/go/pprof_port.h"
#include "tests/unit/check.h"

enum { BUDGET = 1 << 20 };

struct reply {
    enum { END, PROFILE, TEXT, HUGE, BOMB, SILENCE } kind;
    int64_t value; /* the amount in each column, or the status */
    const char *text;
};
#define SCRIPT(...) ((const struct reply[]){__VA_ARGS__, {END, 0, NULL}})

static struct {
    struct event_base *loop;
    struct evhttp *server;
    int socket;
    struct pprof_port *port;
    const struct reply *script; /* its last reply repeats */
    const char *mutex_page;
    int mutex_status;
    char last_uri[64], problem[512];
    size_t requests, changes;
    bool done;
    struct pprof profile;
} world;

static void make_profile(const char *uri, int64_t amount, struct buffer *out) {
    struct pprof profile = {.time_nanos = clock_calendar()};
    if (strstr(uri, "heap")) {
        pprof_add_column(&profile, "alloc_objects", "count");
        pprof_add_column(&profile, "alloc_space", "bytes");
        pprof_add_column(&profile, "inuse_objects", "count");
        pprof_add_column(&profile, "inuse_space", "bytes");
    } else if (strstr(uri, "goroutine")) {
        pprof_add_column(&profile, "goroutine", "count");
    } else {
        pprof_add_column(&profile, "samples", "count");
        pprof_add_column(&profile, strstr(uri, "mutex") ? "delay" : "cpu", "nanoseconds");
    }
    uint32_t frame = pprof_add_frame(&profile, "main.work", NULL, 0);
    pprof_add_sample(&profile, &frame, 1, 0, (int64_t[]){amount, amount, amount, amount});
    struct error err;
    assert_true(pprof_write(&profile, out, &err));
    pprof_release(&profile);
}

static void serve(struct evhttp_request *request, void *context UNUSED) {
    static const char zeros[4 * BUDGET];
    const char *uri = evhttp_request_get_uri(request);
    struct reply reply = {TEXT, world.mutex_status ?: 200, world.mutex_page};
    if (!strstr(uri, "debug=1")) {
        snprintf(world.last_uri, sizeof world.last_uri, "%s", uri);
        world.requests++;
        reply = *world.script;
        world.script += world.script[1].kind != END;
    }
    struct buffer body = {0};
    struct error err;
    if (reply.kind == SILENCE)
        return;
    if (reply.kind == PROFILE)
        make_profile(reply.text ?: uri, reply.value, &body);
    else if (reply.kind == TEXT)
        buffer_append_text(&body, reply.text);
    else
        assert_true(reply.kind == HUGE ? buffer_append(&body, zeros, sizeof zeros)
                                       : gzip_compress(&body, zeros, sizeof zeros, &err));
    evbuffer_add(evhttp_request_get_output_buffer(request), body.data, body.length);
    evhttp_send_reply(request, reply.kind == TEXT ? (int)reply.value : 200, "", NULL);
    buffer_release(&body);
}

static void count_change(void *context UNUSED, size_t container UNUSED) {
    world.changes++;
}

static void listen_now(void) {
    assert_int_equal(listen(world.socket, 16), 0);
    assert_int_equal(evhttp_accept_socket(world.server, world.socket), 0);
}

/* The port is taken, but refuses connections until listen_now. */
static void begin(const struct reply *script) {
    memset(&world, 0, sizeof world);
    world.script = script, world.mutex_page = "--- mutex:\ncycles/second=1\nsampling period=5\n";
    world.loop = event_base_new();
    world.server = evhttp_new(world.loop);
    evhttp_set_gencb(world.server, serve, NULL);
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    world.socket = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);
    assert_int_equal(bind(world.socket, &address, sizeof address), 0);
    assert_int_equal(getsockname(world.socket, &address, &(socklen_t){sizeof address}), 0);
    struct pprof_port_options options = {
        .port = ntohs(address.sin_port), .types = PROFILE_ALL_TYPES, .memory_budget = BUDGET, .changed = count_change};
    struct error err;
    assert_non_null(world.port = pprof_port_new(world.loop, &options, &err));
}

static void finish(void) {
    pprof_port_free(world.port);
    evhttp_free(world.server);
    event_base_free(world.loop);
    pprof_release(&world.profile);
}

static void keep(void *context UNUSED, const struct profile *profile, const char *problem) {
    struct error err;
    assert_false(world.done);
    world.done = true;
    snprintf(world.problem, sizeof world.problem, "%s", problem ?: "");
    pprof_release(&world.profile);
    assert_true(profile ? pprof_merge(&world.profile, profile->bytes, profile->size, NULL, &err) : problem != NULL);
}

static void open_window(enum profile_type type, int64_t duration) {
    struct error err;
    world.done = false;
    assert_true(pprof_port_collect(world.port, type, duration, keep, NULL, &err));
    assert_false(world.done);
}

#define RUN_UNTIL(condition)                                                                                           \
    while (!(condition))                                                                                               \
    event_base_loop(world.loop, EVLOOP_ONCE)

static bool status_says(const char *words) {
    cJSON *problems = cJSON_CreateArray();
    pprof_port_describe(world.port, problems);
    char *text = cJSON_PrintUnformatted(problems);
    bool found = strstr(text, words);
    free(text);
    cJSON_Delete(problems);
    return found;
}

TEST(each_type_has_the_columns_of_googles_agent) {
    static const struct {
        enum profile_type type;
        size_t columns;
        int64_t first, last;
    } cases[] = {{PROFILE_CPU, 2, 10, 10},
                 {PROFILE_HEAP, 4, 0, 10},
                 {PROFILE_ALLOC, 2, 7, 7},
                 {PROFILE_CONTENTION, 2, 7, 7},
                 {PROFILE_THREADS, 1, 10, 10}};
    const struct reply *script = SCRIPT({PROFILE, 10, NULL}, {PROFILE, 17, NULL});
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        begin(script);
        listen_now();
        open_window(cases[i].type, 20 * MILLISECOND);
        RUN_UNTIL(world.done);
        assert_string_equal(world.problem, "");
        assert_int_equal(world.profile.column_count, cases[i].columns);
        assert_int_equal(pprof_sample(&world.profile, 0).values[0], cases[i].first);
        assert_int_equal(pprof_total(&world.profile), cases[i].last);
        finish();
    }
}

TEST(a_bad_reply_is_explained_and_the_next_window_is_whole) {
    const struct {
        enum profile_type type;
        const struct reply *script;
        const char *cause;
    } cases[] = {
        {PROFILE_CPU, SCRIPT({TEXT, 500, "Could not enable CPU profiling: cpu profiling already in use"}), "is busy"},
        {PROFILE_HEAP, SCRIPT({TEXT, 404, "page not found"}), "status 404"},
        {PROFILE_HEAP, SCRIPT({TEXT, 302, ""}), "status 302"},
        {PROFILE_HEAP, SCRIPT({TEXT, 200, "<html>"}), "not a gzipped pprof"},
        {PROFILE_HEAP, SCRIPT({TEXT, 200, "\x1f\x8b broken"}), "is not Go's profile"},
        {PROFILE_HEAP, SCRIPT({PROFILE, 1, "goroutine"}), "inuse_space"},
        {PROFILE_THREADS, SCRIPT({PROFILE, -1, NULL}), "negative"},
        {PROFILE_HEAP, SCRIPT({HUGE, 0, NULL}), "raise podprof.dev/sidecar-memory"},
        {PROFILE_CPU, SCRIPT({BOMB, 0, NULL}), "raise podprof.dev/sidecar-memory"},
        {PROFILE_ALLOC, SCRIPT({PROFILE, 900, NULL}, {PROFILE, 3, NULL}), "the app restarted"},
    };
    const struct reply *good = SCRIPT({PROFILE, 1, NULL}, {PROFILE, 2, NULL});
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        begin(cases[i].script);
        listen_now();
        open_window(cases[i].type, 20 * MILLISECOND);
        RUN_UNTIL(world.done);
        if (!strstr(world.problem, cases[i].cause) || !status_says(cases[i].cause))
            fail_msg("%s: got %s", cases[i].cause, world.problem);
        world.script = good;
        open_window(cases[i].type, 20 * MILLISECOND);
        RUN_UNTIL(world.done);
        assert_int_equal(pprof_total(&world.profile), 1);
        assert_false(status_says(cases[i].cause));
        finish();
    }
}

TEST(a_window_waits_for_a_port_that_is_not_up_yet) {
    begin(SCRIPT({PROFILE, 5, NULL}, {SILENCE, 0, NULL}));
    open_window(PROFILE_HEAP, 0);
    RUN_UNTIL(world.done);
    assert_non_null(strstr(world.problem, "nothing answers on port"));
    open_window(PROFILE_CPU, 600 * SECOND);
    event_base_loopexit(world.loop, &(struct timeval){.tv_usec = 50000});
    event_base_dispatch(world.loop);
    assert_int_equal(pprof_port_types(world.port), 0);
    listen_now();
    RUN_UNTIL(world.changes && world.requests == 2);
    assert_int_equal(pprof_port_types(world.port), PPROF_PORT_TYPES);
    pprof_port_flush(world.port);
    assert_int_equal(pprof_total(&world.profile), 5);
    finish();
}

TEST(only_a_first_window_is_sliced_unless_the_server_limits_a_replys_time) {
    begin(SCRIPT({PROFILE, 1, NULL}, {TEXT, 400, "profile duration exceeds server's WriteTimeout"}, {PROFILE, 2, NULL},
                 {PROFILE, 3, NULL}, {SILENCE, 0, NULL}));
    listen_now();
    open_window(PROFILE_CPU, 0);
    RUN_UNTIL(world.done);
    open_window(PROFILE_CPU, 900 * SECOND);
    RUN_UNTIL(world.requests == 2);
    assert_in_range(strtol(strchr(world.last_uri, '=') + 1, NULL, 10), 800, 900);
    RUN_UNTIL(world.requests == 5);
    assert_string_equal(world.last_uri, "/debug/pprof/profile?seconds=1");
    pprof_port_flush(world.port);
    assert_int_equal(pprof_total(&world.profile), 2 + 3);
    finish();
}

TEST(contention_is_offered_only_while_the_app_profiles_its_mutexes) {
    begin(SCRIPT({PROFILE, 0, NULL}));
    const char *on = world.mutex_page;
    world.mutex_page = "--- mutex:\ncycles/second=1\nsampling period=0\n";
    listen_now();
    RUN_UNTIL(world.changes == 1);
    assert_int_equal(pprof_port_types(world.port), PPROF_PORT_TYPES & ~PROFILE_BIT(PROFILE_CONTENTION));
    assert_true(status_says("SetMutexProfileFraction"));
    world.mutex_page = on;
    RUN_UNTIL(world.changes == 2);
    assert_int_equal(pprof_port_types(world.port), PPROF_PORT_TYPES);
    assert_false(status_says("SetMutexProfileFraction"));
    finish();
}

static void await_mutex_off(void) {
    event_base_loopexit(world.loop, &(struct timeval){.tv_sec = 30});
    RUN_UNTIL(status_says("SetMutexProfileFraction") || event_base_got_exit(world.loop));
    assert_true(status_says("SetMutexProfileFraction"));
    assert_int_equal(pprof_port_types(world.port), PPROF_PORT_TYPES & ~PROFILE_BIT(PROFILE_CONTENTION));
}

TEST(mutex_profiling_is_checked_again_if_the_app_was_not_ready_to_tell) {
    begin(SCRIPT({PROFILE, 0, NULL}));
    world.mutex_status = 503, world.mutex_page = "starting";
    listen_now();
    RUN_UNTIL(world.changes == 1);
    world.mutex_status = 200, world.mutex_page = "--- mutex:\ncycles/second=1\nsampling period=0\n";
    await_mutex_off();
    finish();
}

TEST(mutex_profiling_is_checked_again_after_an_empty_window) {
    begin(SCRIPT({PROFILE, 4, NULL}));
    listen_now();
    RUN_UNTIL(world.changes == 1);
    world.mutex_page = "--- mutex:\ncycles/second=1\nsampling period=0\n";
    open_window(PROFILE_CONTENTION, 20 * MILLISECOND);
    RUN_UNTIL(world.done);
    await_mutex_off();
    finish();
}

TEST(pausing_ends_the_windows_and_refuses_new_ones) {
    struct error err;
    begin(SCRIPT({SILENCE, 0, NULL}));
    listen_now();
    open_window(PROFILE_CPU, 600 * SECOND);
    assert_false(pprof_port_collect(world.port, PROFILE_CPU, SECOND, keep, NULL, &err));
    assert_int_equal(err.code, EBUSY);
    assert_false(pprof_port_collect(world.port, PROFILE_WALL, SECOND, keep, NULL, &err));
    assert_int_equal(err.code, ENOTSUP);
    RUN_UNTIL(world.requests);
    pprof_port_pause(world.port, true);
    assert_non_null(strstr(world.problem, "cut short"));
    assert_false(pprof_port_collect(world.port, PROFILE_CPU, SECOND, keep, NULL, &err));
    assert_int_equal(err.code, EAGAIN);
    finish();
}

int main(void) {
    signal(SIGPIPE, SIG_IGN);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_type_has_the_columns_of_googles_agent),
        cmocka_unit_test(a_bad_reply_is_explained_and_the_next_window_is_whole),
        cmocka_unit_test(a_window_waits_for_a_port_that_is_not_up_yet),
        cmocka_unit_test(only_a_first_window_is_sliced_unless_the_server_limits_a_replys_time),
        cmocka_unit_test(contention_is_offered_only_while_the_app_profiles_its_mutexes),
        cmocka_unit_test(mutex_profiling_is_checked_again_if_the_app_was_not_ready_to_tell),
        cmocka_unit_test(mutex_profiling_is_checked_again_after_an_empty_window),
        cmocka_unit_test(pausing_ends_the_windows_and_refuses_new_ones),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
