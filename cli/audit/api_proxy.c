#include "cli/audit/api_proxy.h"

#include <errno.h>
#include <signal.h>

#include "common/clock.h"

#define ORIGIN "http://localhost"
#define PAGE_TIMEOUT (120 * SECOND)

static bool start(struct api_proxy *proxy, const struct kubectl *kubectl, struct error *err) {
    const char *temporary = getenv("TMPDIR");
    if (!buffer_printf(&proxy->folder, "%s/podprof-XXXXXX", temporary && *temporary ? temporary : "/tmp"))
        return error_no_memory(err);
    if (!mkdtemp(proxy->folder.data))
        return error_errno(err, "make a folder for kubectl proxy in TMPDIR");
    if (!buffer_printf(&proxy->socket, "%s/api", proxy->folder.data))
        return error_no_memory(err);
    proxy->process = kubectl_start(kubectl,
                                   KUBECTL_ARGS("proxy", "--unix-socket", proxy->socket.data, "--append-server-path",
                                                "--reject-methods=^(POST|PUT|PATCH|DELETE)$"),
                                   &proxy->output, err);
    if (proxy->process < 0)
        return false;
    if (TEMP_FAILURE_RETRY(read(proxy->output, &(char){0}, 1)) != 1) /* "Starting to serve on ..." */
        return error_set(err, EIO, "kubectl proxy did not start");
    signal(SIGPIPE, SIG_IGN);
    proxy->client = http_client_new(NULL, &(struct http_client_options){.unix_socket = proxy->socket.data}, err);
    return proxy->client;
}

void api_proxy_open(struct api_proxy *proxy, const struct kubectl *kubectl) {
    start(proxy, kubectl, &proxy->failure);
}

bool api_proxy_get(struct api_proxy *proxy, const struct buffer *path, size_t reply_limit, struct http_reply *reply,
                   struct error *err) {
    AUTO(buffer_release) struct buffer url = {0};
    if (path->failed || !buffer_printf(&url, ORIGIN "%s", buffer_text(path)))
        return error_no_memory(err);
    const struct http_request request = {
        .url = url.data, .timeout = PAGE_TIMEOUT, .reply_limit = reply_limit, .direct = true};
    return http_client_fetch(proxy->client, &request, reply, err);
}

void api_proxy_get_batch(struct api_proxy *proxy, const struct batch *batch) {
    batch_run(batch, proxy->client, &(struct http_request){.url = ORIGIN, .direct = true});
}

void api_proxy_close(struct api_proxy *proxy) {
    release_http_client(&proxy->client);
    if (proxy->process > 0) {
        kubectl_stop(proxy->process);
        close(proxy->output);
    }
    if (proxy->socket.length) {
        unlink(proxy->socket.data);
        rmdir(proxy->folder.data);
    }
    buffer_release(&proxy->socket);
    buffer_release(&proxy->folder);
}
