#include "common/http/server.h"

#include <errno.h>
#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/bufferevent_ssl.h>
#include <event2/http.h>
#include <event2/keyvalq_struct.h>
#include <event2/listener.h>
#include <openssl/err.h>
#include <poll.h>
#include <signal.h>
#include <stdarg.h>
#include <string.h>
#include <sys/queue.h>
#include <sys/resource.h>

#include "common/http/listener.h"
#include "common/http/tls.h"
#include "common/log.h"
#include "common/metrics.h"
#include "common/timer.h"

enum {
    SPARE_CONNECTIONS = 64,     /* beyond the limit, so that a client can be told why it is refused */
    SINGLE_WRITE_BYTES = 16384, /* one TLS record */
};

enum phase { PHASE_NEW, PHASE_IDLE, PHASE_READING, PHASE_HANDLING, PHASE_WRITING };

struct connection {
    struct http_exchange exchange; /* first, so that one pointer names both */
    LIST_ENTRY(connection) link;
    struct http_server *server;
    struct bufferevent *stream;
    struct evhttp_connection *http;
    struct evhttp_request *request; /* while it awaits its reply */
    struct evkeyvalq parameters;
    struct event *watch; /* adopts the connection; later notices a hang-up */
    void (*abandoned)(void *context);
    void *abandoned_context;
    enum phase phase;
    int64_t phase_began;
    size_t bytes_in_transit;
    bool has_parameters, is_surplus, is_overflowing;
};

struct http_server {
    LIST_ENTRY(http_server) link;
    struct http_server_options options;
    struct event_base *base;
    struct evhttp *http;
    struct evhttp_bound_socket *socket;
    struct listener listener;
    struct tls_identity *tls;
    struct event *sweep; /* runs only while there are connections */
    LIST_HEAD(, connection) connections;
    struct connection **by_fd; /* leads from a request to its connection */
    size_t by_fd_capacity;
    unsigned connection_count;
    size_t bytes_in_transit;
    uint64_t refused_slow, refused_busy;
    int64_t drain_ends;
    void (*drained)(void *context);
    void *drained_context;
};

/* evhttp keeps the listener's callback argument for itself, so an accept error must look its server up. */
static LIST_HEAD(, http_server) servers;

static void schedule_sweep(struct http_server *server) {
    if (!evtimer_pending(server->sweep, NULL))
        timer_set(server->sweep, server->drain_ends ? 50 * MILLISECOND : SECOND);
}

static void enter(struct connection *connection, enum phase phase) {
    connection->phase = phase;
    connection->phase_began = clock_steady();
    connection->server->bytes_in_transit -= connection->bytes_in_transit;
    connection->bytes_in_transit = 0;
}

static struct evhttp_request *end_exchange(struct connection *connection) {
    event_del(connection->watch);
    if (connection->has_parameters)
        evhttp_clear_headers(&connection->parameters);
    connection->has_parameters = false;
    connection->abandoned = NULL;
    return TAKE(connection->request);
}

/* ---- Connections ------------------------------------------------------------------------------------------------- */

static void on_input(UNUSED struct evbuffer *input, const struct evbuffer_cb_info *change, void *context) {
    struct connection *connection = context;
    struct http_server *server = connection->server;
    if (change->n_added == 0 || connection->phase > PHASE_READING)
        return;
    if (connection->phase != PHASE_READING)
        enter(connection, PHASE_READING);
    connection->bytes_in_transit += change->n_added;
    server->bytes_in_transit += change->n_added;
    /* Small requests still pass, so that a flood of large ones cannot fail the health checks. */
    if (server->bytes_in_transit > HTTP_SERVER_BODIES_IN_TRANSIT * server->options.max_body_bytes &&
        connection->bytes_in_transit > HTTP_SERVER_MAX_HEADER_BYTES) {
        connection->is_overflowing = true;
        event_active(server->sweep, EV_TIMEOUT, 0);
    }
}

static void forget(struct connection *connection) {
    enter(connection, PHASE_IDLE);
    LIST_REMOVE(connection, link);
    connection->server->connection_count--;
    evbuffer_remove_cb(bufferevent_get_input(connection->stream), on_input, connection);
    event_free(connection->watch);
    bufferevent_decref(connection->stream);
    free(connection);
}

static void on_close(UNUSED struct evhttp_connection *http, void *context) {
    struct connection *connection = context;
    if (connection->abandoned)
        connection->abandoned(connection->abandoned_context);
    struct evhttp_request *request = end_exchange(connection);
    if (request && !evhttp_request_get_connection(request))
        evhttp_request_free(request); /* evhttp has disowned it */
    forget(connection);
}

/* evhttp cannot answer a request that it has not finished reading, so this writes past it. */
static void cut_off(struct connection *connection, const char *status, const char *reason) {
    char reply[256];
    int length =
        snprintf(reply, sizeof reply,
                 "HTTP/1.1 %s\r\nConnection: close\r\nContent-Type: text/plain\r\nContent-Length: %zu\r\n\r\n%s",
                 status, strlen(reason), reason);
    SSL *tls = bufferevent_openssl_get_ssl(connection->stream);
    if (!tls)
        send(bufferevent_getfd(connection->stream), reply, (size_t)length, MSG_DONTWAIT);
    else if (SSL_is_init_finished(tls) && SSL_write(tls, reply, length) <= 0)
        ERR_clear_error();
    evhttp_connection_free(connection->http);
}

/* Closes the connection that has been silent longest, if it has been so for a while. */
static bool make_room(struct http_server *server) {
    struct connection *connection, *oldest = NULL;
    int64_t before = clock_steady() - server->options.request_seconds * SECOND;
    LIST_FOREACH (connection, &server->connections, link) {
        if (connection->phase == PHASE_IDLE && connection->phase_began < before) {
            before = connection->phase_began;
            oldest = connection;
        }
    }
    if (oldest)
        evhttp_connection_free(oldest->http);
    return oldest;
}

/* libevent 2.1 has no hook for a new connection. It does make the connection its stream's callback argument, just
 * after asking us for the stream, and this runs before any I/O. */
static void adopt(UNUSED evutil_socket_t fd, UNUSED short what, void *context) {
    struct connection *connection = context;
    struct http_server *server = connection->server;
    void *http = NULL;
    bufferevent_getcb(connection->stream, NULL, NULL, NULL, &http);
    if (!http) {
        forget(connection);
        return;
    }
    connection->http = http;
    evhttp_connection_set_closecb(http, on_close, connection);
    size_t slot = (size_t)bufferevent_getfd(connection->stream);
    if (!array_reserve(&server->by_fd, &server->by_fd_capacity, slot + 1, sizeof(void *))) {
        evhttp_connection_free(http);
        return;
    }
    server->by_fd[slot] = connection;
    if (server->connection_count > server->options.max_connections && !make_room(server)) {
        server->refused_busy++;
        connection->is_surplus = true;
        if (server->connection_count > server->options.max_connections + SPARE_CONNECTIONS)
            evhttp_connection_free(http);
    }
}

static struct bufferevent *new_stream(struct http_server *server) {
    if (!server->tls)
        return bufferevent_socket_new(server->base, -1, BEV_OPT_CLOSE_ON_FREE);
    SSL *tls = SSL_new(tls_identity_context(server->tls));
    struct bufferevent *stream =
        tls ? bufferevent_openssl_socket_new(server->base, -1, tls, BUFFEREVENT_SSL_ACCEPTING, BEV_OPT_CLOSE_ON_FREE)
            : NULL;
    if (stream)
        bufferevent_openssl_set_allow_dirty_shutdown(stream, 1);
    return stream;
}

static struct bufferevent *on_accept(struct event_base *base, void *context) {
    struct http_server *server = context;
    struct connection *connection = calloc(1, sizeof *connection);
    if (!connection || !(connection->stream = new_stream(server)) ||
        !(connection->watch = event_new(base, -1, 0, adopt, connection)) ||
        !evbuffer_add_cb(bufferevent_get_input(connection->stream), on_input, connection)) {
        log_error("out of memory for a new connection");
        exit(EXIT_FAILURE); /* given NULL, evhttp would carry on without TLS */
    }
    connection->server = server;
    enter(connection, PHASE_NEW);
    LIST_INSERT_HEAD(&server->connections, connection, link);
    server->connection_count++;
    bufferevent_incref(connection->stream);
    event_active(connection->watch, EV_TIMEOUT, 0);
    schedule_sweep(server);
    return connection->stream;
}

/* Out of descriptors, most likely. Without a pause the loop would spin. */
static void on_accept_error(struct evconnlistener *listener, void *http) {
    log_warning("cannot accept a connection: %s", strerror(errno));
    evconnlistener_disable(listener);
    struct http_server *server;
    LIST_FOREACH (server, &servers, link) {
        if (server->http == http)
            schedule_sweep(server);
    }
}

static void enforce_limits(struct connection *connection, int64_t now) {
    struct http_server *server = connection->server;
    SSL *tls = bufferevent_openssl_get_ssl(connection->stream);
    if (connection->phase == PHASE_NEW && !connection->is_surplus && (!tls || SSL_is_init_finished(tls)))
        connection->phase = PHASE_IDLE; /* clients open connections ahead of need */
    int64_t spent = now - connection->phase_began;
    bool is_arriving = connection->phase == PHASE_NEW || connection->phase == PHASE_READING;
    if (is_arriving && connection->is_overflowing) {
        server->refused_busy++;
        cut_off(connection, "503 Service Unavailable", "too many large requests are arriving at once\n");
    } else if (is_arriving && spent > server->options.request_seconds * SECOND) {
        server->refused_slow++;
        cut_off(connection, "408 Request Timeout", "the request took too long to arrive\n");
    } else if (connection->phase == PHASE_WRITING && spent > HTTP_SERVER_IDLE_SECONDS * SECOND) {
        server->refused_slow++;
        evhttp_connection_free(connection->http);
    }
}

static void continue_drain(struct http_server *server, int64_t now) {
    if (server->socket)
        evhttp_del_accept_socket(server->http, TAKE(server->socket));
    struct connection *connection;
    LIST_FOREACH (connection, &server->connections, link) {
        if ((connection->phase == PHASE_READING || connection->phase == PHASE_WRITING) &&
            now < server->drain_ends + server->options.request_seconds * SECOND)
            return;
    }
    TAKE(server->drained)(server->drained_context);
}

static void on_sweep(UNUSED evutil_socket_t fd, UNUSED short what, void *context) {
    struct http_server *server = context;
    int64_t now = clock_steady();
    for (struct connection *connection = LIST_FIRST(&server->connections), *next; connection; connection = next) {
        next = LIST_NEXT(connection, link);
        if (connection->http)
            enforce_limits(connection, now);
    }
    if (server->socket)
        evconnlistener_enable(evhttp_bound_socket_get_listener(server->socket));
    if (server->connection_count || server->drained)
        schedule_sweep(server);
    if (server->drained && now >= server->drain_ends)
        continue_drain(server, now);
}

/* ---- Exchanges --------------------------------------------------------------------------------------------------- */

static const struct {
    enum evhttp_cmd_type code;
    const char *name;
} methods[] = {{EVHTTP_REQ_GET, "GET"},        {EVHTTP_REQ_POST, "POST"},   {EVHTTP_REQ_HEAD, "HEAD"},
               {EVHTTP_REQ_PUT, "PUT"},        {EVHTTP_REQ_PATCH, "PATCH"}, {EVHTTP_REQ_DELETE, "DELETE"},
               {EVHTTP_REQ_OPTIONS, "OPTIONS"}};

/* evhttp does not read a HEAD request's body, and would take it for the start of the next request. Behind a proxy, that
 * next request has the proxy's credentials. */
static bool leaves_body_unread(const struct http_exchange *exchange) {
    return strcmp(exchange->method, "HEAD") == 0 &&
           (strcmp(http_exchange_header(exchange, "Content-Length") ?: "0", "0") != 0 ||
            http_exchange_header_count(exchange, "Content-Length") > 1 ||
            http_exchange_header(exchange, "Transfer-Encoding"));
}

static void refuse_unread_body(struct http_exchange *exchange) {
    http_exchange_add_header(exchange, "Connection", "close");
    http_reply_text(exchange, 400, "a HEAD request may have no body");
}

static void on_request(struct evhttp_request *request, void *context) {
    struct http_server *server = context;
    struct evhttp_connection *http = evhttp_request_get_connection(request);
    struct connection *connection = server->by_fd[bufferevent_getfd(evhttp_connection_get_bufferevent(http))];
    enter(connection, PHASE_HANDLING);
    connection->is_overflowing = false;
    connection->request = request;

    const struct evhttp_uri *uri = evhttp_request_get_evhttp_uri(request);
    struct evbuffer *body = evhttp_request_get_input_buffer(request);
    struct http_exchange *exchange = &connection->exchange;
    *exchange = (struct http_exchange){.method = "",
                                       .path = evhttp_uri_get_path(uri) ?: "",
                                       .query = evhttp_uri_get_query(uri) ?: "",
                                       .body_length = evbuffer_get_length(body)};
    for (size_t i = 0; i < COUNT_OF(methods); i++)
        if (methods[i].code == evhttp_request_get_command(request))
            exchange->method = methods[i].name;
    if (exchange->body_length == 0)
        exchange->body = "";
    else if (evbuffer_add(body, "", 1) == 0)
        exchange->body = (const char *)evbuffer_pullup(body, -1);

    if (connection->is_surplus)
        http_reply_text(exchange, 503, "more than the limit of %u connections", server->options.max_connections);
    else if (leaves_body_unread(exchange))
        refuse_unread_body(exchange);
    else if (!exchange->body)
        http_reply_text(exchange, 500, "out of memory");
    else
        server->options.handler(exchange, server->options.context);
}

const char *http_exchange_header(const struct http_exchange *exchange, const char *name) {
    return evhttp_find_header(evhttp_request_get_input_headers(((const struct connection *)exchange)->request), name);
}

size_t http_exchange_header_count(const struct http_exchange *exchange, const char *name) {
    size_t count = 0;
    const struct evkeyval *header;
    TAILQ_FOREACH (header, evhttp_request_get_input_headers(((const struct connection *)exchange)->request), next)
        count += strcasecmp(header->key, name) == 0;
    return count;
}

const char *http_exchange_parameter(struct http_exchange *exchange, const char *name) {
    struct connection *connection = (struct connection *)exchange;
    if (!connection->has_parameters)
        evhttp_parse_query_str(exchange->query, &connection->parameters); /* leaves it empty on failure */
    connection->has_parameters = true;
    return evhttp_find_header(&connection->parameters, name);
}

void http_exchange_drop_body(struct http_exchange *exchange) {
    struct connection *connection = (struct connection *)exchange;
    struct evbuffer *body = evhttp_request_get_input_buffer(connection->request);
    evbuffer_drain(body, evbuffer_get_length(body));
    /* evhttp reads Connection again when it replies. */
    struct evkeyvalq *headers = evhttp_request_get_input_headers(connection->request);
    for (struct evkeyval *header = TAILQ_FIRST(headers), *next; header; header = next) {
        next = TAILQ_NEXT(header, next);
        if (strcasecmp(header->key, "Connection") != 0)
            evhttp_remove_header(headers, header->key);
    }
    exchange->body = "";
    exchange->body_length = 0;
}

void http_exchange_add_header(struct http_exchange *exchange, const char *name, const char *value) {
    if (!strpbrk(value, "\r\n"))
        evhttp_add_header(evhttp_request_get_output_headers(((struct connection *)exchange)->request), name, value);
}

static void on_written(UNUSED struct evhttp_request *request, void *connection) {
    enter(connection, PHASE_IDLE);
}

void http_reply(struct http_exchange *exchange, int status, const char *content_type, const void *body, size_t length) {
    struct connection *connection = (struct connection *)exchange;
    if (content_type)
        http_exchange_add_header(exchange, "Content-Type", content_type);
    if (connection->is_surplus || connection->server->drain_ends)
        http_exchange_add_header(exchange, "Connection", "close");
    if (length && strcmp(exchange->method, "HEAD") != 0 &&
        evbuffer_add(evhttp_request_get_output_buffer(connection->request), body, length) != 0)
        status = 500;
    struct evhttp_request *request = end_exchange(connection);
    enter(connection, PHASE_WRITING);
    evhttp_request_set_on_complete_cb(request, on_written, connection);
    struct evbuffer *output = bufferevent_get_output(connection->stream);
    evhttp_send_reply(request, status, NULL, NULL);
    if (evbuffer_get_length(output) <= SINGLE_WRITE_BYTES)
        evbuffer_pullup(output, -1);
}

void http_reply_buffer(struct http_exchange *exchange, int status, const char *content_type,
                       const struct buffer *body) {
    if (body->failed)
        http_reply(exchange, 500, "text/plain", "out of memory\n", strlen("out of memory\n"));
    else
        http_reply(exchange, status, content_type, body->data, body->length);
}

void http_reply_text(struct http_exchange *exchange, int status, const char *format, ...) {
    char text[1024];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text - 1, format, args);
    va_end(args);
    size_t length = strlen(text);
    text[length] = '\n';
    http_exchange_add_header(exchange, "X-Content-Type-Options", "nosniff");
    http_reply(exchange, status, "text/plain; charset=utf-8", text, length + 1);
}

/* evhttp stops reading while it awaits a reply, so it would not see the client leave. */
static void on_deferred_activity(UNUSED evutil_socket_t fd, UNUSED short what, void *context) {
    struct connection *connection = context;
    struct pollfd peer = {.fd = bufferevent_getfd(connection->stream), .events = POLLRDHUP};
    if (poll(&peer, 1, 0) > 0) {
        evhttp_connection_free(connection->http);
        return;
    }
    /* Unread bytes keep the socket readable, so from here on look now and then. */
    evtimer_assign(connection->watch, connection->server->base, on_deferred_activity, connection);
    timer_set(connection->watch, 250 * MILLISECOND);
}

void http_defer(struct http_exchange *exchange, void (*abandoned)(void *context), void *context) {
    struct connection *connection = (struct connection *)exchange;
    connection->abandoned = abandoned;
    connection->abandoned_context = context;
    event_del(connection->watch);
    event_assign(connection->watch, connection->server->base, bufferevent_getfd(connection->stream), EV_READ,
                 on_deferred_activity, connection);
    event_add(connection->watch, NULL);
}

/* ---- The server -------------------------------------------------------------------------------------------------- */

static void prepare_process(void) {
    signal(SIGPIPE, SIG_IGN);
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
}

static bool open_server(struct http_server *server, struct error *err) {
    const struct http_server_options *options = &server->options;
    if (!options->tls_cert != !options->tls_key)
        return error_set(err, EINVAL, "TLS needs both a certificate and a key");
    if (options->tls_cert && !(server->tls = tls_identity_load(options->tls_cert, options->tls_key, err)))
        return false;
    if (!(server->http = evhttp_new(server->base)) || !(server->sweep = evtimer_new(server->base, on_sweep, server)))
        return error_no_memory(err);
    ev_uint16_t allowed = 0;
    for (size_t i = 0; i < COUNT_OF(methods); i++)
        allowed |= methods[i].code;
    evhttp_set_allowed_methods(server->http, allowed);
    evhttp_set_max_body_size(server->http, (ev_ssize_t)options->max_body_bytes);
    evhttp_set_max_headers_size(server->http, HTTP_SERVER_MAX_HEADER_BYTES);
    evhttp_set_timeout(server->http, HTTP_SERVER_IDLE_SECONDS);
    evhttp_set_default_content_type(server->http, NULL);
    evhttp_set_bevcb(server->http, on_accept, server);
    evhttp_set_gencb(server->http, on_request, server);
    if (!listener_open(options->listen, &server->listener, err))
        return false;
    struct evconnlistener *listener = evconnlistener_new(
        server->base, NULL, NULL, LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC, 0, server->listener.fd);
    if (!listener || !(server->socket = evhttp_bind_listener(server->http, listener)))
        return error_no_memory(err);
    evconnlistener_set_error_cb(listener, on_accept_error);
    return true;
}

struct http_server *http_server_start(struct event_base *base, const struct http_server_options *options,
                                      struct error *err) {
    struct http_server *server = calloc(1, sizeof *server);
    if (!server) {
        error_no_memory(err);
        return NULL;
    }
    prepare_process();
    LIST_INSERT_HEAD(&servers, server, link);
    server->base = base;
    server->options = *options;
    server->options.max_body_bytes = options->max_body_bytes ?: HTTP_SERVER_DEFAULT_BODY_BYTES;
    server->options.max_connections = options->max_connections ?: HTTP_SERVER_DEFAULT_CONNECTIONS;
    server->options.request_seconds = options->request_seconds ?: HTTP_SERVER_DEFAULT_REQUEST_SECONDS;
    if (open_server(server, err))
        return server;
    http_server_free(server);
    return NULL;
}

void http_server_free(struct http_server *server) {
    if (!server)
        return;
    if (server->http)
        evhttp_free(server->http);
    for (struct connection *unadopted = LIST_FIRST(&server->connections), *next; unadopted; unadopted = next) {
        next = LIST_NEXT(unadopted, link);
        forget(unadopted);
    }
    timer_free(server->sweep);
    tls_identity_free(server->tls);
    LIST_REMOVE(server, link);
    free(server->by_fd);
    free(server);
}

void http_server_drain(struct http_server *server, int64_t grace, void (*done)(void *context), void *context) {
    server->drain_ends = clock_steady() + grace;
    server->drained = done;
    server->drained_context = context;
    evtimer_del(server->sweep);
    schedule_sweep(server);
}

bool http_server_is_draining(const struct http_server *server) {
    return server->drain_ends != 0;
}

unsigned http_server_port(const struct http_server *server) {
    return server->listener.port;
}

bool http_server_is_loopback(const struct http_server *server) {
    return server->listener.is_loopback;
}

void http_server_metrics(struct http_server *server, const char *prefix, struct buffer *out) {
    char name[128];
    snprintf(name, sizeof name, "%s_connections", prefix);
    metrics_single(out, name, "gauge", "Open connections.", server->connection_count);
    snprintf(name, sizeof name, "%s_refused_connections_total", prefix);
    metrics_describe(out, name, "counter", "Connections cut off by a limit.");
    metrics_value(out, name, METRIC_LABELS("reason", "slow"), (double)server->refused_slow);
    metrics_value(out, name, METRIC_LABELS("reason", "busy"), (double)server->refused_busy);
    snprintf(name, sizeof name, "%s_certificate_expiry_timestamp_seconds", prefix);
    if (server->tls)
        metrics_single(out, name, "gauge", "When the serving certificate expires.",
                       (double)tls_identity_expiry(server->tls));
}
