/* cloud_api.h: the messages of Cloud Profiler v2, which Google and the collector both speak. It sends nothing. */
#pragma once

#include "sidecar/backends/body.h"
#include "sidecar/backends/origin.h"

enum { TURN_MAX_SECONDS = 600 };

/* What CreateProfile asks of us. */
struct turn {
    enum profile_type type;
    int64_t duration; /* 0 for a snapshot */
    char name[PROFILE_NAME_MAX_BYTES + 1];
};

/* These append to `url` and the body; the caller checks both for `failed`. */
void cloud_api_create(const struct origin *origin, size_t container, const char *language, unsigned types,
                      struct buffer *url, struct buffer *body);
/* UpdateProfile if the envelope has a name, else CreateOfflineProfile. Returns the HTTP method. */
const char *cloud_api_upload(const struct origin *origin, const struct queued *entry, const struct envelope *envelope,
                             struct buffer *url, struct body *body);

/* A window with no duration gets `usual_duration`. */
MUST_USE bool cloud_api_read_turn(const struct buffer *reply, unsigned offered_types, int64_t usual_duration,
                                  struct turn *turn, struct error *err);
/* Reads the start of "0.500s" or Go's "1h2m3.5s", as nanoseconds of at most a day. 0 if it is neither. */
int64_t cloud_api_read_duration(const char *text);
