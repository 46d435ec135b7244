/* ending.h: how a program ended, as far as its descriptors and its segment tell. The app can have written anything in
 * `fault` and `calls`. */
#pragma once

#include <stdbool.h>

#include "contract/protocol.h"

struct ending {
    char program[sizeof((struct hello){0}.command) + 1]; /* printable */
    enum runtime_id runtime;
    int64_t arrived, noticed; /* steady time */
    int64_t noticed_second;   /* calendar time */
    int64_t elder_arrived;    /* of the youngest older process that the container still has, or 0 */
    bool was_replaced;        /* the process lives on, as another program */
    bool was_exiting;         /* of its own accord */
    int wait_status;          /* 0 if it can no longer be read */
    struct fault fault;
    uint16_t calls[CALL_MARKS];
};
