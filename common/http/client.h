/* client.h: HTTP requests on an event loop, over one pool of connections (HTTP/2 where the server has it).
 * TLS is always verified, and a redirect is never followed, so a credential goes only where it was addressed.
 * HTTPS_PROXY, http_proxy, NO_PROXY and SSL_CERT_FILE apply. The program must ignore SIGPIPE. */
#pragma once

#include <event2/event.h>
#include <stdint.h>
#include <sys/socket.h>

#include "common/buffer.h"
#include "common/error.h"

enum { HTTP_DEFAULT_REPLY_LIMIT = 1 << 20, HTTP_DEFAULT_TIMEOUT_SECONDS = 30 };

#define HTTP_HEADERS(...) ((const char *const[]){__VA_ARGS__, NULL})

struct http_client;
struct http_call;

struct http_client_options {
    const char *ca_pem; /* certificates to trust besides the system's, or NULL */
    bool ca_only;       /* trust ca_pem alone */
    /* NULL, or the judge of each address that is about to be connected to. Such a client uses no proxy, which would
     * resolve names itself. */
    bool (*may_connect)(const struct sockaddr *address);
    const char *unix_socket; /* NULL, or the path to connect to, whatever a URL's host. Borrowed */
};

/* Everything is copied, so it need last only for the call that takes it. */
struct http_request {
    const char *method; /* NULL is GET, or POST if there is a body */
    const char *url;
    const char *const *headers; /* NULL, or HTTP_HEADERS("Name: value", ...) */
    const char *bearer;         /* a token for the Authorization header, or NULL */
    const char *content_type;   /* NULL is application/json */
    const void *body;
    size_t body_size;
    /* NULL, or the secret fields of a form in `body`. Not copied. They and the Authorization header's credential are
     * blanked out of a reply that is not 2xx: it gets quoted in logs, and some servers repeat what they were sent. */
    const char *const *secret_fields;
    /* In place of `body`: copies `count` bytes from `offset` of a body of body_size bytes. False gives up. */
    bool (*read_body)(void *context, size_t offset, char *into, size_t count);
    /* Takes the body of a 2xx reply piece by piece, in place of the reply's `body`. It may send and cancel calls,
     * this one included. */
    void (*on_data)(void *context, const char *bytes, size_t count);
    int64_t timeout;    /* nanoseconds, for the whole exchange; 0 is the default */
    size_t reply_limit; /* bytes; 0 is the default */
    bool direct;        /* never through a proxy */
};

struct http_reply {
    int status; /* 0 if there was no whole reply; `error` then says why */
    /* Its code is ETIMEDOUT, EHOSTUNREACH (no name, route or listener), EPERM (by `may_connect`), EPROTO (TLS), EFBIG,
     * EINVAL or ECONNRESET. */
    struct error error;
    struct buffer headers, body; /* a callback may take them, leaving {0} */
};

/* The call is over, and must not be cancelled. The client must not be freed from here. */
typedef void http_done(void *context, struct http_reply *reply);

/* With a NULL `loop` it makes its own, for http_client_fetch. `options` may be NULL. */
MUST_USE struct http_client *http_client_new(struct event_base *loop, const struct http_client_options *options,
                                             struct error *err);
/* Cancels the calls under way. */
void http_client_free(struct http_client *client);
void release_http_client(struct http_client **client);
struct event_base *http_client_loop(const struct http_client *client);

/* Unless it fails or is cancelled, `done` is called exactly once, and never from within this call. */
MUST_USE struct http_call *http_client_send(struct http_client *client, const struct http_request *request,
                                            http_done *done, void *context, struct error *err);
/* No callback follows. Takes NULL. */
void http_call_cancel(struct http_call *call);

/* Runs the loop until the reply is in. True for any status. Start `reply` from {0}, and release it. */
MUST_USE bool http_client_fetch(struct http_client *client, const struct http_request *request,
                                struct http_reply *reply, struct error *err);
void http_reply_release(struct http_reply *reply);

static inline bool http_reply_ok(const struct http_reply *reply) {
    return reply->status >= 200 && reply->status < 300;
}
/* Copies a header's value, cut to fit. False if there is none. */
bool http_reply_header(const struct http_reply *reply, const char *name, char *value, size_t size);
/* Appends every value of a header, parted by commas, which HTTP takes to mean the same. False if there is none. */
bool http_reply_append_header(const struct http_reply *reply, const char *name, struct buffer *values);
/* Puts asterisks in place of `secret` in the body, unless it is so short that it could be any word. */
void http_reply_blank_out(struct http_reply *reply, const char *secret);
/* Appends `text` percent-encoded, for a path segment, a query or a form. */
bool http_append_escaped(struct buffer *out, const char *text);
