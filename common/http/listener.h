/* listener.h: opens a listening TCP socket from text such as "127.0.0.1:8080", "[::1]:0" or ":8080". */
#pragma once

#include "common/error.h"

struct listener {
    int fd; /* non-blocking; the caller closes it */
    unsigned port;
    bool is_loopback;
};

MUST_USE bool listener_open(const char *address, struct listener *out, struct error *err);
