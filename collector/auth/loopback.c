#include "collector/auth/loopback.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <string.h>

bool loopback_is_host(const char *host) {
    if (!host || strncmp(host, "[::1]", strlen("[::1]")) == 0)
        return true;
    char name[32];
    snprintf(name, sizeof name, "%.*s", (int)strcspn(host, ":"), host);
    struct in_addr address;
    return strcasecmp(name, "localhost") == 0 ||
           (inet_pton(AF_INET, name, &address) == 1 && ntohl(address.s_addr) >> 24 == IN_LOOPBACKNET);
}
