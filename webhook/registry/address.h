/* address.h: where an image lookup may connect. Whoever creates a pod chooses the host, so the webhook itself, its
 * link and the clouds' metadata servers are out of bounds. Private networks are not: registries live there. */
#pragma once

#include <stdbool.h>
#include <sys/socket.h>

bool address_is_allowed(const struct sockaddr *address);
