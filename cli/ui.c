/* podprof ui: serves the collector's page on loopback, adding the user's credentials to what the page asks for.
 * The browser never sees those. It gets a key that is good for this run alone, and that other users of the machine
 * lack. */
#include <errno.h>
#include <fcntl.h>
#include <openssl/crypto.h>
#include <openssl/rand.h>
#include <spawn.h>
#include <string.h>

#include "cli/commands.h"
#include "cli/output.h"
#include "cli/profiles/link.h"
#include "common/base64.h"
#include "common/http/server.h"
#include "common/log.h"

enum { KEY_BYTES = 18, USUAL_PORT = 4747 };

static struct {
    const char *namespace, *service;
    double port;
    bool no_browser;
    struct link_options link;
} settings = {.port = -1};

static const struct usage usage = {
    .command = "podprof ui",
    .synopsis = "[options]",
    .summary = "Opens the collector's page in a browser, and serves it until Ctrl-C.",
    .options =
        (struct option_spec[]){
            {"namespace", "NAME", "Start at this namespace", 'n', .text = &settings.namespace},
            {"service", "NAME", "Start at this service", .text = &settings.service},
            {"port", "PORT", "The port on 127.0.0.1 (4747, or else a free one)", .number = &settings.port},
            {"no-browser", NULL, "Only print the address", .flag = &settings.no_browser},
            LINK_OPTIONS(&settings.link),
            {0},
        },
};

struct proxy {
    struct link link;
    struct buffer authorization; /* "Bearer KEY" */
    struct buffer url;           /* of the page, with the key */
    struct buffer ticket;        /* a path that leads there once; empty when used */
    struct event_base *loop;
    struct http_server *server;
    char listen[32];
};

static void release_proxy(struct proxy *proxy) {
    http_server_free(proxy->server);
    if (proxy->loop)
        event_base_free(proxy->loop);
    link_close(&proxy->link);
    buffer_release(&proxy->authorization);
    buffer_release(&proxy->url);
    buffer_release(&proxy->ticket);
}

static bool make_secret(struct buffer *secret, const char *prefix) {
    unsigned char key[KEY_BYTES];
    return buffer_append_text(secret, prefix) && RAND_bytes(key, sizeof key) == 1 &&
           base64_encode_url(secret, key, sizeof key);
}

static bool is_secret(const char *given, const struct buffer *secret) {
    return given && secret->length && strlen(given) == secret->length &&
           CRYPTO_memcmp(given, secret->data, secret->length) == 0;
}

static void redeem_ticket(struct proxy *proxy, struct http_exchange *exchange) {
    buffer_clear(&proxy->ticket);
    http_exchange_add_header(exchange, "Location", buffer_text(&proxy->url));
    http_reply_text(exchange, 303, "This way.");
}

/* The page's own files are one level deep, and hold no data. */
static bool is_page_file(const char *path) {
    return path[strspn(path + 1, "abcdefghijklmnopqrstuvwxyz.-") + 1] == '\0' && strcmp(path, "/metrics") != 0;
}

static void relay(struct http_exchange *exchange, const struct http_reply *reply) {
    static const char *const kept[] = {"Content-Type", "Content-Security-Policy", "X-Content-Type-Options",
                                       "Cache-Control"};
    for (size_t i = 0; i < COUNT_OF(kept); i++) {
        char value[512];
        if (http_reply_header(reply, kept[i], value, sizeof value))
            http_exchange_add_header(exchange, kept[i], value);
    }
    http_reply_buffer(exchange, reply->status, NULL, &reply->body);
}

/* This blocks, which one user's browser can bear. */
static void handle(struct http_exchange *exchange, void *context) {
    struct proxy *proxy = context;
    AUTO(buffer_release) struct buffer path = {0};
    AUTO(http_reply_release) struct http_reply reply = {0};
    struct error err;
    buffer_printf(&path, "%s?%s", exchange->path, exchange->query);
    if (strcmp(exchange->method, "GET") != 0 || exchange->path[0] != '/')
        http_reply_text(exchange, 405, "podprof ui only reads");
    else if (is_secret(exchange->path, &proxy->ticket))
        redeem_ticket(proxy, exchange);
    else if (!is_page_file(exchange->path) &&
             !is_secret(http_exchange_header(exchange, "Authorization"), &proxy->authorization))
        http_reply_text(exchange, 403, "Open the address that `podprof ui` printed: it holds the key to this session.");
    else if (link_get(&proxy->link, buffer_text(&path), &reply, &err))
        relay(exchange, &reply);
    else
        http_reply_text(exchange, 502, "%s", err.text);
}

static bool listen_on(struct proxy *proxy, unsigned port, struct error *err) {
    snprintf(proxy->listen, sizeof proxy->listen, "127.0.0.1:%u", port);
    const struct http_server_options options = {.listen = proxy->listen, .handler = handle, .context = proxy};
    return (proxy->server = http_server_start(proxy->loop, &options, err));
}

static bool start(struct proxy *proxy, struct error *err) {
    AUTO(http_reply_release) struct http_reply reply = {0};
    AUTO(buffer_release) struct buffer probe = {0};
    buffer_append_text(&probe, "/api/services");
    link_add_parameter(&probe, "namespace", settings.namespace);
    if (!link_open(&proxy->link, err) || !link_get(&proxy->link, buffer_text(&probe), &reply, err) ||
        !link_check_reply(&reply, err))
        return false;

    if (!make_secret(&proxy->authorization, "Bearer ") || !(proxy->loop = event_base_new()))
        return error_no_memory(err);
    /* A steady port lets a colleague's link open on this machine. */
    return settings.port >= 0 ? listen_on(proxy, (unsigned)settings.port, err)
                              : listen_on(proxy, USUAL_PORT, err) || listen_on(proxy, 0, err);
}

/* Any user can read a browser's command line, so that gets a ticket in place of the key. */
static void open_browser(struct proxy *proxy) {
    if (settings.no_browser || (!getenv("DISPLAY") && !getenv("WAYLAND_DISPLAY")))
        return;
    if (!make_secret(&proxy->ticket, "/open/")) {
        buffer_clear(&proxy->ticket);
        return;
    }
    char url[128];
    snprintf(url, sizeof url, "http://127.0.0.1:%u%s", http_server_port(proxy->server), proxy->ticket.data);
    posix_spawn_file_actions_t quiet;
    posix_spawn_file_actions_init(&quiet);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        posix_spawn_file_actions_addopen(&quiet, fd, "/dev/null", O_RDWR, 0);
    /* In its own session, so that Ctrl-C here does not close the browser. */
    posix_spawnattr_t apart;
    posix_spawnattr_init(&apart);
    posix_spawnattr_setflags(&apart, POSIX_SPAWN_SETSID);
    if (posix_spawnp(NULL, "xdg-open", &quiet, &apart, (char *[]){"xdg-open", url, NULL}, environ) != 0)
        log_info("open that address in a browser");
    posix_spawnattr_destroy(&apart);
    posix_spawn_file_actions_destroy(&quiet);
}

int command_ui(int argc, char **argv) {
    options_parse(&usage, argc, argv);
    if (settings.port > UINT16_MAX)
        options_refuse(&usage, "--port must be at most %d", UINT16_MAX);
    AUTO(release_proxy) struct proxy proxy = {.link.options = &settings.link};
    struct error err;
    if (!start(&proxy, &err)) {
        log_error("%s", err.text);
        return EXIT_BAD_INPUT;
    }
    buffer_printf(&proxy.url, "http://127.0.0.1:%u/#key=%s", http_server_port(proxy.server),
                  proxy.authorization.data + strlen("Bearer "));
    link_add_parameter(&proxy.url, "namespace", settings.namespace);
    link_add_parameter(&proxy.url, "service", settings.service);
    puts(buffer_text(&proxy.url));
    output_flush();
    log_info("serving the page at that address until Ctrl-C");
    if (!proxy.url.failed)
        open_browser(&proxy);
    event_base_dispatch(proxy.loop); /* a signal ends it, and kubectl with it */
    return EXIT_FINE;
}
