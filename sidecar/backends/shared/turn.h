/* turn.h: a turn is a request for one profile of one container. A server that hands out turns gives each to one replica
 * of a deployment, in answer to a poll that has waited for it. */
#pragma once

#include <stdint.h>

#include "contract/profile_types.h"

enum { TURN_MAX_SECONDS = 600, TURN_NAME_MAX_BYTES = 511 };

/* What a poll says that the container can give. */
struct offer {
    size_t container;
    const char *language;
    unsigned types;
};

struct turn {
    enum profile_type type;
    int64_t duration;                   /* 0 for a snapshot */
    double scale;                       /* how many times its own length the window stands for; 0 is once */
    char name[TURN_NAME_MAX_BYTES + 1]; /* the server's, for the upload; "" if the sidecar took the turn by itself */
};
