/* messages.h: reads and writes the JSON of Cloud Profiler v2, with Google's rules. No I/O.
 * A request that breaks a rule fails with EINVAL or EFBIG. */
#pragma once

#include "collector/model.h"
#include "common/json_writer.h"

enum {
    API_MAX_PROFILE_BYTES = 4 * 1024 * 1024, /* gzipped */
    API_MAX_BODY_BYTES = 6 * 1024 * 1024,    /* the same in base64, and the rest of the message */
    API_MAX_JSON_VALUES = 4096,
};

struct api_request {
    const char *project, *name; /* from the path */
    const char *update_mask;    /* or NULL */
    const char *body;
    size_t body_length;
    const char *namespace; /* the only one that the caller may write to (else EACCES), or NULL for any */
};

MUST_USE bool api_check_project(const char *project, struct error *err);
/* Each of these fills an upload that starts as {0} and that the caller releases, whatever the outcome. */
/* CreateProfile. `types` gets a bit for each api_type. */
MUST_USE bool api_read_create(const struct api_request *request, struct upload *out, unsigned *types,
                              struct error *err);
/* UpdateProfile. ENOENT for a name that no schedule gave. */
MUST_USE bool api_read_update(const struct api_request *request, struct upload *out, struct error *err);
MUST_USE bool api_read_offline(const struct api_request *request, struct upload *out, struct error *err);

/* Names a scheduled profile. The name holds its deployment's key, type, start and duration, so the collector
 * remembers nothing between the two calls and a restart between them loses nothing. */
void api_name_profile(struct upload *upload);

/* A Profile message. Only a listed one has its start and bytes. */
void api_write_profile(struct json_writer *json, const struct upload *upload, bool listed);
/* A google.rpc.Status for an errno, and its HTTP status. */
int api_write_error(struct buffer *out, const struct error *err);
/* ABORTED with RetryInfo, and its HTTP status. */
int api_write_backoff(struct buffer *out, unsigned seconds);
