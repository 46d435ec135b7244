/* no_segment FOLDER ERRNO: says hello as an agent does that could not make its segment. */
#include <sys/socket.h>
#include <sys/un.h>

#include "contract/protocol.h"
#include "tests/programs/native/work.h"

int main(int argc, char **argv) {
    CHECK(argc == 3);
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s/" PROTOCOL_SOCKET, argv[1]);
    struct hello hello = {
        .magic = PROTOCOL_MAGIC, .pid = 1, .segment_errno = (int)strtol(argv[2], NULL, 10), .command = "cramped"};
    int fd = socket(AF_UNIX, SOCK_SEQPACKET, 0);
    CHECK(connect(fd, (struct sockaddr *)&address, sizeof address) == 0);
    CHECK(send(fd, &hello, sizeof hello, 0) == sizeof hello);
    return 0;
}
