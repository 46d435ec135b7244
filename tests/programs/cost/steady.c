/* A one-thread server's diet: poll, read, a little work with malloc, write. One batch for each byte of input. */
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

enum { BATCH = 1000, HEADERS = 10, REQUEST_BYTES = 64 };

int main(void) {
    int ends[2];
    char request[REQUEST_BYTES] = "GET /", turn;
    if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends))
        return 2;
    while (read(STDIN_FILENO, &turn, 1) == 1) {
        for (long n = 0; n < BATCH; n++) {
            struct pollfd ready = {ends[1], POLLIN, 0};
            if (write(ends[0], request, sizeof request) < 0 || poll(&ready, 1, -1) < 0 ||
                read(ends[1], request, sizeof request) < 0)
                return 1;
            for (int i = 0; i < HEADERS; i++) {
                char *volatile header = malloc(64 + 16 * (size_t)i);
                snprintf(header, 64, "x-item-%d: %ld", i, n);
                free(header);
            }
        }
        if (write(STDOUT_FILENO, &turn, 1) != 1)
            return 1;
    }
}
