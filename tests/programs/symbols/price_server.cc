// A server with a planted fault: each quote searches the whole list of discounts. It prints its port, and answers one
// connection at a time. With an argument it serves nobody, and quotes for that many seconds of CPU time.
#include <arpa/inet.h>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <string>
#include <unistd.h>
#include <vector>

namespace shop {
namespace {
struct Discounts {
    std::vector<unsigned> codes = std::vector<unsigned>(1 << 20, 7);

    __attribute__((noinline, noclone)) unsigned scan_every_code(unsigned item) const {
        const unsigned *code = codes.data(), *end = code + codes.size();
        for (; code < end; code++)
            item = item * 31 + *code % (item | 1);
        return item;
    }
};

__attribute__((always_inline)) inline unsigned price_of(const Discounts &discounts, unsigned item) {
    return discounts.scan_every_code(item) % 1000; // LINE scan
}
} // namespace

__attribute__((noinline)) std::string quote(unsigned item) {
    static const Discounts discounts;
    return std::to_string(price_of(discounts, item)) + "\n"; // LINE price
}
} // namespace shop

static int serve() {
    sockaddr_in address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {}};
    socklen_t size = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    if (bind(listener, (sockaddr *)&address, size) || listen(listener, 8) ||
        getsockname(listener, (sockaddr *)&address, &size))
        return 1;
    printf("%d\n", ntohs(address.sin_port));
    fflush(stdout);
    for (int client; (client = accept(listener, nullptr, nullptr)) >= 0; close(client)) {
        for (unsigned char item; read(client, &item, 1) == 1;) {
            std::string reply = shop::quote(item);
            send(client, reply.data(), reply.size(), MSG_NOSIGNAL);
        }
    }
    return 1;
}

int main(int argc, char **argv) {
    if (argc == 1)
        return serve();
    for (unsigned item = 0; clock() < atof(argv[1]) * CLOCKS_PER_SEC; item++)
        shop::quote(item);
}
