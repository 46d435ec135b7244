#include "tests/unit/check.h"

#include <arpa/inet.h>
#include <string.h>

#include "common/http/server.h"

struct rig {
    struct event_base *loop;
    struct http_server *server;
    struct http_exchange *waiting;
    int abandoned;
};

static void on_abandoned(void *context) {
    struct rig *rig = context;
    rig->waiting = NULL;
    rig->abandoned++;
}

static void defer_all(struct http_exchange *exchange, void *context) {
    struct rig *rig = context;
    rig->waiting = exchange;
    http_defer(exchange, on_abandoned, rig);
}

static void start(struct rig *rig) {
    struct error err;
    *rig = (struct rig){.loop = event_base_new()};
    rig->server = http_server_start(
        rig->loop, &(struct http_server_options){.listen = "127.0.0.1:0", .handler = defer_all, .context = rig}, &err);
    assert_true(rig->server && http_server_is_loopback(rig->server));
}

static void stop(struct rig *rig) {
    http_server_free(rig->server);
    event_base_free(rig->loop);
}

/* Returns the client's socket once the handler has the request. */
static int ask(struct rig *rig) {
    static const char request[] = "POST /poll?a=b%20c HTTP/1.1\r\nX-Who: me\r\nContent-Length: 2\r\n\r\nhi";
    struct sockaddr_in address = {
        AF_INET, htons((uint16_t)http_server_port(rig->server)), {htonl(INADDR_LOOPBACK)}, {0}};
    int client = socket(AF_INET, SOCK_STREAM, 0);
    assert_int_equal(connect(client, (struct sockaddr *)&address, sizeof address), 0);
    assert_int_equal(write(client, request, strlen(request)), strlen(request));
    while (!rig->waiting)
        event_base_loop(rig->loop, EVLOOP_ONCE);
    return client;
}

TEST(a_deferred_request_keeps_its_parts_until_the_reply) {
    struct rig rig;
    start(&rig);
    int client = ask(&rig);
    http_exchange_add_header(rig.waiting, "X-Split", "a\r\n Set-Cookie: b");
    http_reply_text(rig.waiting, 200, "%s %s %s %s %s", rig.waiting->method, rig.waiting->path, rig.waiting->body,
                    http_exchange_parameter(rig.waiting, "a"), http_exchange_header(rig.waiting, "x-who"));
    char reply[512] = "";
    while (recv(client, reply, sizeof reply - 1, MSG_DONTWAIT) < 0)
        event_base_loop(rig.loop, EVLOOP_ONCE);
    assert_non_null(strstr(reply, "\r\n\r\nPOST /poll hi b c me\n"));
    assert_null(strstr(reply, "Cookie"));
    close(client);
    stop(&rig);
    assert_int_equal(rig.abandoned, 0);
}

TEST(a_client_that_leaves_in_any_way_abandons_its_request_once) {
    enum { CLOSES, RESETS, TALKS_THEN_CLOSES, WAYS };
    struct rig rig;
    start(&rig);
    for (int way = 0; way < WAYS; way++) {
        int client = ask(&rig);
        if (way == RESETS)
            setsockopt(client, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1}, sizeof(struct linger));
        if (way == TALKS_THEN_CLOSES) {
            assert_int_equal(write(client, "GET", 3), 3);
            event_base_loop(rig.loop, EVLOOP_ONCE);
            assert_non_null(rig.waiting);
        }
        close(client);
        while (rig.waiting)
            event_base_loop(rig.loop, EVLOOP_ONCE);
        assert_int_equal(rig.abandoned, way + 1);
    }
    int client = ask(&rig);
    stop(&rig);
    assert_int_equal(rig.abandoned, WAYS + 1);
    close(client);
}

TEST(a_reply_to_a_client_that_just_left_is_harmless) {
    struct rig rig;
    start(&rig);
    close(ask(&rig));
    http_reply_text(TAKE(rig.waiting), 200, "too late");
    close(ask(&rig));
    assert_int_equal(rig.abandoned, 0);
    stop(&rig);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_deferred_request_keeps_its_parts_until_the_reply),
        cmocka_unit_test(a_client_that_leaves_in_any_way_abandons_its_request_once),
        cmocka_unit_test(a_reply_to_a_client_that_just_left_is_harmless),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
