#include "common/http/client.h"

#include <ctype.h>
#include <curl/curl.h>
#include <errno.h>
#include <glob.h>
#include <limits.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <string.h>
#include <sys/queue.h>

#include "common/timer.h"

enum {
    HEADERS_MAX_BYTES = 64 * 1024,
    CONNECT_TIMEOUT_SECONDS = 10,
    KEEPALIVE_SECONDS = 30, /* below the idle limits of NATs and load balancers, which would cut a long poll */
    UNACKNOWLEDGED_MAX_MILLISECONDS = 90 * 1000,
    IDLE_CONNECTION_MAX_SECONDS = 3600,
    TRANSFER_BUFFER_BYTES = 16 * 1024,
    SECRET_MIN_BYTES = 8,
};

struct http_call {
    LIST_ENTRY(http_call) link;
    struct http_client *client;
    CURL *easy;
    struct curl_slist *headers;
    struct http_request request; /* its scalars, callbacks and secret_fields only */
    struct buffer body, stream;
    size_t body_offset;
    struct http_reply reply;
    http_done *done;
    void *context;
    bool met_forbidden_address, met_allowed_address;
    char curl_error[CURL_ERROR_SIZE];
};

struct http_client {
    struct event_base *loop;
    bool owns_loop, ca_only, roots_are_indexed;
    char *ca_pem;
    bool (*may_connect)(const struct sockaddr *address);
    const char *unix_socket;
    CURLM *multi;
    struct event *timer;
    LIST_HEAD(, http_call) calls;
};

/* ---- Replies ---- */

void http_reply_release(struct http_reply *reply) {
    buffer_release(&reply->headers);
    buffer_release(&reply->body);
}

/* The value of the first such header on a line after that of `from`, or NULL. */
static const char *next_header(const char *from, const char *name) {
    size_t length = strlen(name);
    for (const char *line = from; (line = strchr(line, '\n'));)
        if (strncasecmp(++line, name, length) == 0 && line[length] == ':')
            return line + length + 1 + strspn(line + length + 1, " \t");
    return NULL;
}

bool http_reply_header(const struct http_reply *reply, const char *name, char *value, size_t size) {
    const char *found = next_header(buffer_text(&reply->headers), name);
    if (found)
        snprintf(value, size, "%.*s", (int)strcspn(found, "\r\n"), found);
    return found;
}

bool http_reply_append_header(const struct http_reply *reply, const char *name, struct buffer *values) {
    size_t count = 0;
    for (const char *found = buffer_text(&reply->headers); (found = next_header(found, name)); count++)
        buffer_printf(values, "%s%.*s", count ? ", " : "", (int)strcspn(found, "\r\n"), found);
    return count > 0;
}

void http_reply_blank_out(struct http_reply *reply, const char *secret) {
    size_t length = strlen(secret);
    for (char *at = reply->body.data; at && length >= SECRET_MIN_BYTES && (at = strstr(at, secret)); at += length)
        memset(at, '*', length);
}

static void blank_out_field(struct http_reply *reply, const char *escaped) {
    AUTO(release_memory) char *plain = curl_easy_unescape(NULL, escaped, 0, NULL);
    http_reply_blank_out(reply, escaped);
    if (!plain) {
        buffer_clear(&reply->body);
        return;
    }
    plain[strcspn(plain, "\r\n")] = '\0'; /* a token's file may end with a line break */
    http_reply_blank_out(reply, plain);
}

/* Goes by what this call sent, since a token may have been replaced meanwhile. It cuts the call's body up. */
static void blank_out_secrets(struct http_call *call, struct http_reply *reply) {
    static const char authorization[] = "Authorization: ";
    for (const struct curl_slist *header = call->headers; header; header = header->next)
        if (strncasecmp(header->data, authorization, strlen(authorization)) == 0)
            http_reply_blank_out(reply, strrchr(header->data, ' ') + 1);
    for (char *rest = call->request.secret_fields ? call->body.data : NULL; rest;) {
        char *value = strsep(&rest, "&");
        const char *name = strsep(&value, "=");
        for (const char *const *secret = call->request.secret_fields; value && *secret; secret++)
            if (strcmp(name, *secret) == 0)
                blank_out_field(reply, value);
    }
}

bool http_append_escaped(struct buffer *out, const char *text) {
    AUTO(release_memory) char *escaped = curl_easy_escape(NULL, text, 0);
    out->failed |= !escaped;
    return escaped && buffer_append_text(out, escaped);
}

static int status_of(const struct http_call *call) {
    long status = 0;
    curl_easy_getinfo(call->easy, CURLINFO_RESPONSE_CODE, &status);
    return (int)status;
}

static size_t keep(struct http_call *call, struct buffer *into, size_t limit, const char *bytes, size_t count) {
    if (into->length + count > limit)
        return error_set(&call->reply.error, EFBIG, "the reply is larger than the limit of %zu bytes", limit);
    return buffer_append(into, bytes, count) ? count : error_no_memory(&call->reply.error);
}

static size_t on_header(char *bytes, size_t size UNUSED, size_t count, void *context) {
    struct http_call *call = context;
    if (count > 5 && memcmp(bytes, "HTTP/", 5) == 0)
        buffer_clear(&call->reply.headers); /* what came before was a proxy's, or informational */
    return keep(call, &call->reply.headers, HEADERS_MAX_BYTES, bytes, count);
}

static size_t on_reply_bytes(char *bytes, size_t size UNUSED, size_t count, void *context) {
    struct http_call *call = context;
    /* Held until libcurl has returned, because it may not be entered from its own callbacks. */
    if (status_of(call) / 100 == 2 && call->request.on_data)
        return keep(call, &call->stream, SIZE_MAX / 2, bytes, count);
    return keep(call, &call->reply.body, call->request.reply_limit, bytes, count);
}

static size_t on_body_wanted(char *into, size_t size UNUSED, size_t room, void *context) {
    struct http_call *call = context;
    size_t left = call->request.body_size - call->body_offset, count = left < room ? left : room;
    if (count && !call->request.read_body)
        memcpy(into, call->body.data + call->body_offset, count);
    else if (count && !call->request.read_body(call->context, call->body_offset, into, count))
        return CURL_READFUNC_ABORT;
    call->body_offset += count;
    return count;
}

/* libcurl starts again when a pooled connection turns out to be closed. */
static int on_rewind(void *context, curl_off_t offset, int origin) {
    struct http_call *call = context;
    if (origin != SEEK_SET || offset < 0 || (size_t)offset > call->request.body_size)
        return CURL_SEEKFUNC_FAIL;
    call->body_offset = (size_t)offset;
    return CURL_SEEKFUNC_OK;
}

static int errno_of(CURLcode code) {
    switch (code) {
    case CURLE_OPERATION_TIMEDOUT:
        return ETIMEDOUT;
    case CURLE_COULDNT_RESOLVE_PROXY:
    case CURLE_COULDNT_RESOLVE_HOST:
    case CURLE_COULDNT_CONNECT:
        return EHOSTUNREACH;
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_SSL_CACERT_BADFILE:
    case CURLE_SSL_CERTPROBLEM:
        return EPROTO;
    case CURLE_URL_MALFORMAT:
    case CURLE_UNSUPPORTED_PROTOCOL:
        return EINVAL;
    default:
        return ECONNRESET;
    }
}

/* ---- The loop ---- */

void http_call_cancel(struct http_call *call) {
    if (!call)
        return;
    LIST_REMOVE(call, link);
    curl_multi_remove_handle(call->client->multi, call->easy);
    curl_easy_cleanup(call->easy);
    curl_slist_free_all(call->headers);
    buffer_release(&call->body);
    buffer_release(&call->stream);
    http_reply_release(&call->reply);
    free(call);
}

/* An HTTP/2 connection outlives a request that timed out on it. If the server is stuck, every retry would be too. */
static void abandon_connection(const struct http_call *call) {
    curl_socket_t socket = CURL_SOCKET_BAD;
    if (curl_easy_getinfo(call->easy, CURLINFO_ACTIVESOCKET, &socket) == CURLE_OK && socket != CURL_SOCKET_BAD)
        shutdown(socket, SHUT_RDWR);
}

static void finish(struct http_call *call, CURLcode code) {
    AUTO(http_reply_release) struct http_reply reply = call->reply;
    call->reply = (struct http_reply){0};
    if (code == CURLE_OK)
        reply.status = status_of(call);
    if (code == CURLE_COULDNT_CONNECT && call->met_forbidden_address && !call->met_allowed_address)
        error_set(&reply.error, EPERM, "the host has no address that may be called");
    if (!reply.status && !reply.error.code)
        error_set(&reply.error, errno_of(code), "%s", *call->curl_error ? call->curl_error : curl_easy_strerror(code));
    if (!http_reply_ok(&reply))
        blank_out_secrets(call, &reply);
    if (code == CURLE_OPERATION_TIMEDOUT && !status_of(call))
        abandon_connection(call);
    http_done *done = call->done;
    void *context = call->context;
    http_call_cancel(call);
    done(context, &reply);
}

static bool pass_on_stream(struct http_client *client) {
    struct http_call *call = NULL;
    LIST_FOREACH (call, &client->calls, link) {
        if (!call->stream.length)
            continue;
        AUTO(buffer_release) struct buffer piece = call->stream;
        call->stream = (struct buffer){0};
        call->request.on_data(call->context, piece.data, piece.length);
        return true; /* the list may have changed */
    }
    return false;
}

static void advance(struct http_client *client, curl_socket_t socket, int events) {
    int count = 0;
    curl_multi_socket_action(client->multi, socket, events, &count);
    while (pass_on_stream(client))
        continue;
    for (CURLMsg *message; (message = curl_multi_info_read(client->multi, &count));) {
        struct http_call *call = NULL;
        curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &call);
        finish(call, message->data.result);
    }
}

static void on_socket_ready(evutil_socket_t socket, short what, void *client) {
    advance(client, socket, (what & EV_READ ? CURL_CSELECT_IN : 0) | (what & EV_WRITE ? CURL_CSELECT_OUT : 0));
}

static void on_timer(evutil_socket_t socket UNUSED, short what UNUSED, void *client) {
    advance(client, CURL_SOCKET_TIMEOUT, 0);
}

static int watch_socket(CURL *easy UNUSED, curl_socket_t socket, int what, void *context, void *old_watch) {
    struct http_client *client = context;
    timer_free(old_watch);
    struct event *watch = NULL;
    if (what != CURL_POLL_REMOVE) {
        short events = EV_PERSIST | (what & CURL_POLL_IN ? EV_READ : 0) | (what & CURL_POLL_OUT ? EV_WRITE : 0);
        watch = event_new(client->loop, socket, events, on_socket_ready, client);
    }
    if (watch)
        event_add(watch, NULL); /* without one the call ends at its timeout */
    curl_multi_assign(client->multi, socket, watch);
    return 0;
}

static int set_timer(CURLM *multi UNUSED, long milliseconds, void *context) {
    struct http_client *client = context;
    struct timeval delay = clock_timeval(milliseconds * MILLISECOND);
    return milliseconds < 0 ? event_del(client->timer) : event_add(client->timer, &delay);
}

/* ---- Trust ---- */

/* Returns how many certificates `pem` holds. `store` may be NULL. */
static int add_certificates(X509_STORE *store, const char *pem) {
    BIO *text = BIO_new_mem_buf(pem, -1);
    int count = 0;
    for (X509 *certificate; text && (certificate = PEM_read_bio_X509(text, NULL, NULL, NULL)); X509_free(certificate))
        count += !store || X509_STORE_add_cert(store, certificate);
    BIO_free(text);
    ERR_clear_error(); /* the end of the text counts as one */
    return count;
}

static CURLcode on_tls_context(CURL *easy UNUSED, void *tls, void *pem) {
    return add_certificates(SSL_CTX_get_cert_store(tls), pem) ? CURLE_OK : CURLE_SSL_CACERT_BADFILE;
}

/* From a folder of hashed names OpenSSL reads the one root that it needs. A bundle of them all takes a megabyte. */
static bool has_indexed_roots(void) {
    const char *folder = curl_version_info(CURLVERSION_NOW)->capath;
    char pattern[PATH_MAX];
    snprintf(pattern, sizeof pattern, "%s/????????.0", folder ?: "");
    glob_t found = {0};
    bool indexed = folder && glob(pattern, GLOB_NOSORT, NULL, &found) == 0;
    globfree(&found);
    return indexed;
}

static void set_trust(const struct http_client *client, CURL *easy) {
    const char *roots = getenv("SSL_CERT_FILE");
    if (client->ca_only) {
        curl_easy_setopt(easy, CURLOPT_CAINFO, NULL);
        curl_easy_setopt(easy, CURLOPT_CAPATH, NULL);
    } else if (roots && *roots) {
        curl_easy_setopt(easy, CURLOPT_CAINFO, roots);
        curl_easy_setopt(easy, CURLOPT_CAPATH, NULL);
    } else if (client->roots_are_indexed) {
        curl_easy_setopt(easy, CURLOPT_CAINFO, NULL);
    }
    if (client->ca_pem) {
        curl_easy_setopt(easy, CURLOPT_SSL_CTX_FUNCTION, on_tls_context);
        curl_easy_setopt(easy, CURLOPT_SSL_CTX_DATA, client->ca_pem);
    }
    curl_easy_setopt(easy, CURLOPT_SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2);
}

/* ---- Requests ---- */

static int on_new_socket(void *context UNUSED, curl_socket_t socket, curlsocktype purpose UNUSED) {
    setsockopt(socket, IPPROTO_TCP, TCP_USER_TIMEOUT, &(int){UNACKNOWLEDGED_MAX_MILLISECONDS}, sizeof(int));
    return CURL_SOCKOPT_OK;
}

static curl_socket_t open_if_allowed(void *context, curlsocktype purpose UNUSED, struct curl_sockaddr *peer) {
    struct http_call *call = context;
    if (!call->client->may_connect(&peer->addr)) {
        call->met_forbidden_address = true;
        return CURL_SOCKET_BAD;
    }
    call->met_allowed_address = true;
    return socket(peer->family, peer->socktype | SOCK_CLOEXEC, peer->protocol);
}

static bool set_guard(struct http_call *call) {
    return !call->client->may_connect || !(curl_easy_setopt(call->easy, CURLOPT_OPENSOCKETFUNCTION, open_if_allowed) ||
                                           curl_easy_setopt(call->easy, CURLOPT_OPENSOCKETDATA, call) ||
                                           curl_easy_setopt(call->easy, CURLOPT_PROXY, ""));
}

static bool add_header(struct http_call *call, const char *start, const char *rest, struct error *err) {
    AUTO(buffer_release) struct buffer line = {0};
    if (!buffer_printf(&line, "%s%s", start, rest))
        return error_no_memory(err);
    for (const char *at = line.data; *at; at++)
        if (iscntrl((unsigned char)*at))
            return error_set(err, EINVAL, "the %.*s header holds a control character", (int)strcspn(line.data, ":\r\n"),
                             line.data);
    struct curl_slist *headers = curl_slist_append(call->headers, line.data);
    call->headers = headers ? headers : call->headers;
    return headers || error_no_memory(err);
}

static bool set_headers(struct http_call *call, const struct http_request *request, struct error *err) {
    for (const char *const *header = request->headers; header && *header; header++)
        if (!add_header(call, *header, "", err))
            return false;
    if (request->bearer && !add_header(call, "Authorization: Bearer ", request->bearer, err))
        return false;
    if (!request->body && !request->read_body)
        return true;
    /* Without the empty Expect, libcurl waits a round trip for leave to send a large body. */
    return add_header(call, "Content-Type: ", request->content_type ?: "application/json", err) &&
           add_header(call, "Expect:", "", err);
}

static bool set_body(struct http_call *call, const struct http_request *request, struct error *err) {
    if (!request->body && !request->read_body)
        return true;
    if (request->body && !buffer_append(&call->body, request->body, request->body_size))
        return error_no_memory(err);
    curl_easy_setopt(call->easy, CURLOPT_POST, 1L);
    curl_easy_setopt(call->easy, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->body_size);
    curl_easy_setopt(call->easy, CURLOPT_READFUNCTION, on_body_wanted);
    curl_easy_setopt(call->easy, CURLOPT_READDATA, call);
    curl_easy_setopt(call->easy, CURLOPT_SEEKFUNCTION, on_rewind);
    curl_easy_setopt(call->easy, CURLOPT_SEEKDATA, call);
    return true;
}

static bool set_options(struct http_call *call, const struct http_request *request, struct error *err) {
    CURL *easy = call->easy;
    int64_t timeout = request->timeout ?: HTTP_DEFAULT_TIMEOUT_SECONDS * SECOND;
    curl_easy_setopt(easy, CURLOPT_PRIVATE, call);
    curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, call->curl_error);
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(easy, CURLOPT_QUICK_EXIT, 1L); /* cancelling must not wait for a stuck name look-up */
    curl_easy_setopt(easy, CURLOPT_HTTPHEADER, call->headers);
    curl_easy_setopt(easy, CURLOPT_HEADERFUNCTION, on_header);
    curl_easy_setopt(easy, CURLOPT_HEADERDATA, call);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_reply_bytes);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, call);
    curl_easy_setopt(easy, CURLOPT_UPLOAD_BUFFERSIZE, (long)TRANSFER_BUFFER_BYTES);
    curl_easy_setopt(easy, CURLOPT_TIMEOUT_MS, (long)(timeout < MILLISECOND ? 1 : timeout / MILLISECOND));
    curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_TIMEOUT_SECONDS);
    curl_easy_setopt(easy, CURLOPT_SOCKOPTFUNCTION, on_new_socket);
    curl_easy_setopt(easy, CURLOPT_TCP_KEEPALIVE, 1L);
    curl_easy_setopt(easy, CURLOPT_TCP_KEEPIDLE, (long)KEEPALIVE_SECONDS);
    curl_easy_setopt(easy, CURLOPT_TCP_KEEPINTVL, (long)KEEPALIVE_SECONDS);
    curl_easy_setopt(easy, CURLOPT_MAXAGE_CONN, (long)IDLE_CONNECTION_MAX_SECONDS);
    /* Waits to learn whether a connection being made can be shared. Only TLS negotiates that. */
    curl_easy_setopt(easy, CURLOPT_PIPEWAIT, (long)(strncasecmp(request->url, "https:", 6) == 0));
    if (request->method && strcmp(request->method, "HEAD") == 0)
        curl_easy_setopt(easy, CURLOPT_NOBODY, 1L);
    set_trust(call->client, easy);
    bool failed = curl_easy_setopt(easy, CURLOPT_URL, request->url) ||
                  curl_easy_setopt(easy, CURLOPT_PROTOCOLS_STR, "http,https") ||
                  curl_easy_setopt(easy, CURLOPT_USERAGENT, "podprof/" PODPROF_VERSION) ||
                  curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, request->method) ||
                  curl_easy_setopt(easy, CURLOPT_UNIX_SOCKET_PATH, call->client->unix_socket) ||
                  (request->direct && curl_easy_setopt(easy, CURLOPT_PROXY, ""));
    return (!failed && set_guard(call)) || error_no_memory(err);
}

struct http_call *http_client_send(struct http_client *client, const struct http_request *request, http_done *done,
                                   void *context, struct error *err) {
    struct http_call *call = malloc(sizeof *call);
    if (!call) {
        error_no_memory(err);
        return NULL;
    }
    *call = (struct http_call){
        .client = client, .easy = curl_easy_init(), .request = *request, .done = done, .context = context};
    call->request.reply_limit = request->reply_limit ?: HTTP_DEFAULT_REPLY_LIMIT;
    LIST_INSERT_HEAD(&client->calls, call, link);
    if ((call->easy || error_no_memory(err)) && set_headers(call, request, err) && set_body(call, request, err) &&
        set_options(call, request, err) &&
        (curl_multi_add_handle(client->multi, call->easy) == CURLM_OK || error_no_memory(err)))
        return call;
    http_call_cancel(call);
    return NULL;
}

static void on_fetched(void *context, struct http_reply *reply) {
    *(struct http_reply *)context = *reply;
    *reply = (struct http_reply){0};
}

bool http_client_fetch(struct http_client *client, const struct http_request *request, struct http_reply *reply,
                       struct error *err) {
    if (request->on_data || request->read_body)
        return error_set(err, EINVAL, "a blocking request cannot stream");
    http_reply_release(reply);
    *reply = (struct http_reply){0};
    struct http_call *call = http_client_send(client, request, on_fetched, reply, err);
    if (!call)
        return false;
    while (!reply->status && !reply->error.code) {
        if (event_base_loop(client->loop, EVLOOP_ONCE) != 0) {
            http_call_cancel(call);
            return error_set(err, EIO, "the event loop failed");
        }
    }
    if (!reply->status)
        *err = reply->error;
    return reply->status != 0;
}

/* ---- The client ---- */

struct http_client *http_client_new(struct event_base *loop, const struct http_client_options *options,
                                    struct error *err) {
    const char *pem = options && options->ca_pem && *options->ca_pem ? options->ca_pem : NULL;
    if (pem && !add_certificates(NULL, pem)) {
        error_set(err, EINVAL, "the CA holds no PEM certificate");
        return NULL;
    }
    AUTO(release_http_client) struct http_client *client = calloc(1, sizeof *client);
    if (client) {
        client->owns_loop = !loop;
        client->loop = loop ?: event_base_new();
        client->timer = client->loop ? evtimer_new(client->loop, on_timer, client) : NULL;
        client->multi = curl_global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK ? curl_multi_init() : NULL;
        client->ca_pem = pem ? strdup(pem) : NULL;
        client->ca_only = pem && options->ca_only;
        client->may_connect = options ? options->may_connect : NULL;
        client->unix_socket = options ? options->unix_socket : NULL;
        client->roots_are_indexed = !client->ca_only && has_indexed_roots();
    }
    if (!client || !client->timer || !client->multi || (pem && !client->ca_pem)) {
        error_no_memory(err);
        return NULL;
    }
    curl_multi_setopt(client->multi, CURLMOPT_SOCKETFUNCTION, watch_socket);
    curl_multi_setopt(client->multi, CURLMOPT_SOCKETDATA, client);
    curl_multi_setopt(client->multi, CURLMOPT_TIMERFUNCTION, set_timer);
    curl_multi_setopt(client->multi, CURLMOPT_TIMERDATA, client);
    return TAKE(client);
}

void http_client_free(struct http_client *client) {
    if (!client)
        return;
    while (!LIST_EMPTY(&client->calls))
        http_call_cancel(LIST_FIRST(&client->calls));
    curl_multi_cleanup(client->multi);
    timer_free(client->timer);
    if (client->owns_loop && client->loop)
        event_base_free(client->loop);
    free(client->ca_pem);
    free(client);
}

void release_http_client(struct http_client **client) {
    http_client_free(*client);
}

struct event_base *http_client_loop(const struct http_client *client) {
    return client->loop;
}
