#include "webhook/registry/address.h"

#include <netinet/in.h>
#include <stdint.h>
#include <string.h>

#include "common/cleanup.h"

struct network {
    uint8_t start[16];
    unsigned bits;
};

static const struct network forbidden_ipv4[] = {
    {{0}, 8},                   /* "this host", which Linux takes for loopback */
    {{127}, 8},                 /* loopback */
    {{169, 254}, 16},           /* link-local, with most clouds' metadata servers */
    {{100, 100, 100, 200}, 32}, /* Alibaba's metadata server */
    {{168, 63, 129, 16}, 32},   /* Azure's host agent */
    {{192, 0, 0}, 24},          /* protocol assignments, with Oracle's older metadata server */
    {{224}, 4},                 /* multicast. Some clusters give pods the range above it */
    {{255, 255, 255, 255}, 32}, /* broadcast */
};

static const struct network forbidden_ipv6[] = {
    {{0}, 8},                                   /* reserved: unspecified, loopback, and local translations of IPv4 */
    {{0x20, 0x01, 0, 0}, 32},                   /* Teredo, which hides an IPv4 address */
    {{0xfd, 0x00, 0x0e, 0xc2}, 32},             /* AWS's metadata and pod identity servers */
    {{0xfd, 0x20, 0x00, 0xce}, 32},             /* Google's metadata server */
    {{0xfd, 0x00, 0x00, 0xc1}, 32},             /* Oracle's */
    {{0xfd, 0x00, 0x00, 0x42, 0, 0, 0, 0}, 64}, /* Scaleway's */
    {{0xfd, 0x00, 0xa9, 0xfe, 0xa9, 0xfe}, 48}, /* Akamai's */
    {{0xfe, 0x80}, 10},                         /* link-local */
    {{0xff}, 8},                                /* multicast */
};

/* An IPv4 address follows each of these prefixes, and is where the packets end up. */
static const struct network carriers_of_ipv4[] = {
    {{[10] = 0xff, [11] = 0xff}, 96}, /* mapped */
    {{0x00, 0x64, 0xff, 0x9b}, 96},   /* NAT64 */
    {{0x20, 0x02}, 16},               /* 6to4 */
};

static const struct network *find_network(const uint8_t *address, const struct network *networks, size_t count) {
    for (const struct network *network = networks; network < networks + count; network++) {
        unsigned whole = network->bits / 8, rest = network->bits % 8;
        if (memcmp(address, network->start, whole) == 0 &&
            (rest == 0 || (address[whole] ^ network->start[whole]) >> (8 - rest) == 0))
            return network;
    }
    return NULL;
}

static bool is_allowed_ipv4(const uint8_t *address) {
    return !find_network(address, forbidden_ipv4, COUNT_OF(forbidden_ipv4));
}

static bool is_allowed_ipv6(const uint8_t *address) {
    const struct network *carrier = find_network(address, carriers_of_ipv4, COUNT_OF(carriers_of_ipv4));
    if (carrier)
        return is_allowed_ipv4(address + carrier->bits / 8);
    return !find_network(address, forbidden_ipv6, COUNT_OF(forbidden_ipv6));
}

bool address_is_allowed(const struct sockaddr *address) {
    if (address->sa_family == AF_INET)
        return is_allowed_ipv4((const uint8_t *)&((const struct sockaddr_in *)address)->sin_addr);
    return address->sa_family == AF_INET6 && is_allowed_ipv6(((const struct sockaddr_in6 *)address)->sin6_addr.s6_addr);
}
