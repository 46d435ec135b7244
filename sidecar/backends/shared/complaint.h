/* complaint.h: takes an error reply apart. Google nests the parts under "error"; Pyroscope does not, and a proxy may
 * send no JSON at all. */
#pragma once

#include "common/http/client.h"
#include "common/json.h"

struct complaint {
    int status;
    const char *code; /* Google's name for the status, such as "ABORTED"; or "" */
    const char *message;
    char said[400];      /* `answered 403 ("...")` */
    int64_t asked_delay; /* before the next attempt, or 0 */
    /* private */
    cJSON *json;
    const cJSON *error;
};

/* It borrows from `reply`. */
void complaint_read(struct complaint *complaint, const struct http_reply *reply);
void complaint_release(struct complaint *complaint);
/* In any letter case. */
bool complaint_has_reason(const struct complaint *complaint, const char *reason);
