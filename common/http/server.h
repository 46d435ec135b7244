/* server.h: HTTP/1.1 on libevent, plain or with TLS, with limits on everything that a client controls.
 * One thread; a handler must not block. Starting a server ignores SIGPIPE and raises the soft limit on open files. */
#pragma once

#include <event2/event.h>
#include <stdint.h>

#include "common/buffer.h"
#include "common/error.h"

enum {
    HTTP_SERVER_MAX_HEADER_BYTES = 64 * 1024,
    HTTP_SERVER_DEFAULT_BODY_BYTES = 64 * 1024,
    HTTP_SERVER_DEFAULT_CONNECTIONS = 1024,
    HTTP_SERVER_BODIES_IN_TRANSIT = 8,        /* unfinished requests may hold this many of the largest bodies */
    HTTP_SERVER_DEFAULT_REQUEST_SECONDS = 10, /* for a TLS handshake, and from a request's first byte to its last */
    HTTP_SERVER_IDLE_SECONDS = 120,           /* above Go's 90, so that the client is the one to close */
};

struct http_server;

/* One request and its reply. It and its strings last until the reply, or until `abandoned` returns. */
struct http_exchange {
    const char *method; /* "GET" */
    const char *path;   /* without the query, and still percent-encoded */
    const char *query;  /* "" when there is none */
    const char *body;   /* never NULL; a NUL follows it */
    size_t body_length;
};

/* Must call one of the http_reply functions, or http_defer. */
typedef void http_handler(struct http_exchange *exchange, void *context);

/* A limit left at 0 takes its default. Strings are borrowed for the server's life. */
struct http_server_options {
    const char *listen;             /* "127.0.0.1:8080", "[::1]:0", or ":8080" for every address */
    const char *tls_cert, *tls_key; /* both or neither; reloaded when they change */
    size_t max_body_bytes;          /* beyond it: 413 */
    unsigned max_connections;       /* beyond it: 503 */
    unsigned request_seconds;       /* beyond it: 408 */
    http_handler *handler;
    void *context;
};

MUST_USE struct http_server *http_server_start(struct event_base *base, const struct http_server_options *options,
                                               struct error *err);
/* Abandons what is deferred. Not from inside a handler. Takes NULL. */
void http_server_free(struct http_server *server);

/* For SIGTERM. Serves for `grace` more nanoseconds, closing each connection after its reply; then stops listening and
 * calls `done` once no request is being read or answered. Deferred requests are not waited for. */
void http_server_drain(struct http_server *server, int64_t grace, void (*done)(void *context), void *context);
bool http_server_is_draining(const struct http_server *server);

/* The port that it got, which matters after asking for port 0. */
unsigned http_server_port(const struct http_server *server);
bool http_server_is_loopback(const struct http_server *server);
/* Appends PREFIX_connections, PREFIX_refused_connections_total and PREFIX_certificate_expiry_timestamp_seconds. */
void http_server_metrics(struct http_server *server, const char *prefix, struct buffer *out);

/* A request's header, or NULL. */
const char *http_exchange_header(const struct http_exchange *exchange, const char *name);
size_t http_exchange_header_count(const struct http_exchange *exchange, const char *name);
/* A decoded parameter of the query, or NULL. */
const char *http_exchange_parameter(struct http_exchange *exchange, const char *name);

/* Adds a header to the coming reply. One with a line break in it is left out. */
void http_exchange_add_header(struct http_exchange *exchange, const char *name, const char *value);
/* Each of these copies the body and ends the exchange. */
void http_reply(struct http_exchange *exchange, int status, const char *content_type, const void *body, size_t length);
/* Replies 500 if the buffer has failed. */
void http_reply_buffer(struct http_exchange *exchange, int status, const char *content_type, const struct buffer *body);
PRINTF_LIKE(3) void http_reply_text(struct http_exchange *exchange, int status, const char *format, ...);

/* Keeps the exchange open after the handler returns, for as long as it takes. If the client hangs up before the reply,
 * `abandoned` is called instead: forget the exchange there, and do not reply. A second call replaces the callback. */
void http_defer(struct http_exchange *exchange, void (*abandoned)(void *context), void *context);
/* Frees the headers and the body early (it becomes ""), for an exchange that will wait long. */
void http_exchange_drop_body(struct http_exchange *exchange);
