/* load PORT CONNECTIONS COUNT REQUEST_FILE EXPECTED_TEXT: sends one request over and over on TLS connections to
 * loopback, each with one request in flight. Prints the seconds taken and how many replies were wrong. */
#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <openssl/ssl.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "common/clock.h"

enum { MAX_CONNECTIONS = 256, MAX_BYTES = 1 << 16 };

static void need(bool is_fine, const char *step) {
    if (!is_fine) {
        fprintf(stderr, "load: could not %s\n", step);
        exit(1);
    }
}

static SSL *connect_to(SSL_CTX *context, long port) {
    struct sockaddr_in address = {AF_INET, htons((uint16_t)port), {htonl(INADDR_LOOPBACK)}, {0}};
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    SSL *tls = SSL_new(context);
    need(connect(fd, (struct sockaddr *)&address, sizeof address) == 0 && SSL_set_fd(tls, fd) && SSL_connect(tls) == 1,
         "connect");
    return tls;
}

static bool read_reply(SSL *tls, const char *expected) {
    static const char length_header[] = "Content-Length: ";
    static char reply[MAX_BYTES];
    for (int size = 0;;) {
        int count = SSL_read(tls, reply + size, MAX_BYTES - 1 - size);
        need(count > 0, "read a reply");
        size += count;
        reply[size] = '\0';
        const char *body = strstr(reply, "\r\n\r\n"), *length = strstr(reply, length_header);
        if (body && length && reply + size - (body + 4) >= strtol(length + strlen(length_header), NULL, 10))
            return strncmp(reply, "HTTP/1.1 200 ", strlen("HTTP/1.1 200 ")) == 0 && strstr(body, expected);
    }
}

int main(int argc, char **argv) {
    need(argc == 6, "read the arguments");
    long width = strtol(argv[2], NULL, 10), total = strtol(argv[3], NULL, 10), errors = 0;
    static char request[MAX_BYTES];
    FILE *file = fopen(argv[4], "r");
    need(file && width > 0 && width <= MAX_CONNECTIONS, "start");
    int length = (int)fread(request, 1, sizeof request, file);
    fclose(file);

    SSL_CTX *context = SSL_CTX_new(TLS_client_method());
    static SSL *connections[MAX_CONNECTIONS];
    for (long i = 0; i < width; i++)
        connections[i] = connect_to(context, strtol(argv[1], NULL, 10));
    int64_t began = clock_steady();
    for (long turn = 0; turn < total + width; turn++) {
        SSL *tls = connections[turn % width];
        errors += turn >= width && !read_reply(tls, argv[5]);
        need(turn >= total || SSL_write(tls, request, length) == length, "send a request");
    }
    printf("%f %ld\n", (double)(clock_steady() - began) / SECOND, errors);
    return 0;
}
