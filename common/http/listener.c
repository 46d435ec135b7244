#include "common/http/listener.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <string.h>

static bool open_at(const char *host, const char *port, struct listener *out, struct error *err) {
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICHOST | AI_NUMERICSERV}, *found;
    if (getaddrinfo(host, port, &hints, &found) != 0)
        return error_set(err, EINVAL, "\"%s\" is not an IP address", host);
    union {
        struct sockaddr any;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
    } address = {0};
    socklen_t length = found->ai_addrlen;
    memcpy(&address, found->ai_addr, length);
    freeaddrinfo(found);

    bool is_v6 = address.any.sa_family == AF_INET6;
    AUTO(release_fd) int fd = socket(address.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return error_set(err, errno, "%s", strerror(errno));
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    /* Accepted sockets inherit these two. */
    setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    if (is_v6)
        setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){0}, sizeof(int));
    if (bind(fd, &address.any, length) != 0 || listen(fd, SOMAXCONN) != 0 ||
        getsockname(fd, &address.any, &length) != 0)
        return error_set(err, errno, "%s", strerror(errno));
    out->port = ntohs(is_v6 ? address.v6.sin6_port : address.v4.sin_port);
    out->is_loopback =
        is_v6 ? IN6_IS_ADDR_LOOPBACK(&address.v6.sin6_addr) : ntohl(address.v4.sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
    out->fd = TAKE_FD(fd);
    return true;
}

bool listener_open(const char *address, struct listener *out, struct error *err) {
    const char *colon = strrchr(address, ':'), *port = colon ? colon + 1 : "";
    if (!*port || port[strspn(port, "0123456789")] || strtoul(port, NULL, 10) > UINT16_MAX)
        return error_set(err, EINVAL, "listen on \"%s\": expected ADDRESS:PORT, with a port up to 65535", address);
    int bracket = address[0] == '[' && colon[-1] == ']';
    char host[INET6_ADDRSTRLEN + 32];
    snprintf(host, sizeof host, "%.*s", (int)(colon - address) - 2 * bracket, address + bracket);
    bool opened = *host ? open_at(strcmp(host, "localhost") == 0 ? "127.0.0.1" : host, port, out, err)
                        : open_at("::", port, out, err) || open_at("0.0.0.0", port, out, err);
    return opened || error_wrap(err, "listen on %s", address);
}
