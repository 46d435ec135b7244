/* loopback.h: a web page can reach a loopback port by pointing its own name there. The Host header gives it away. */
#pragma once

#include <stdbool.h>

/* Whether a Host header is localhost or a loopback address, with or without a port. Takes NULL, which no browser sends.
 */
bool loopback_is_host(const char *host);
