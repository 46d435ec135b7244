/* body.h: a JSON request body with profiles in it. Only the JSON around them is held. Their base64 is made as it is
 * sent, so an upload takes the same memory whatever its size:
 *
 *     held    {"profileBytes":""}
 *                              ^ an insert: this place, and the profile's contents
 *     read    {"profileBytes":"H4sIAAAAAAAA..."}
 *
 * Start from {0}. */
#pragma once

#include "common/json_writer.h"
#include "sidecar/backends/shared/parcel.h"

struct body {
    struct buffer text; /* the caller checks `failed` */
    /* private */
    struct json_writer writer;
    struct body_insert *inserts;
    size_t insert_count, insert_capacity;
};

struct upload_request {
    const char *method; /* NULL is POST */
    struct buffer url;
    struct body body;
};

/* For the JSON around the profiles. */
struct json_writer *body_writer(struct body *body);
/* Writes the profile as a JSON string. It must be kept for as long as the body is read. */
void body_write_profile(struct body *body, const char *key, const struct contents *contents);
size_t body_size(const struct body *body);
MUST_USE bool body_read(const struct body *body, size_t offset, char *into, size_t count, struct error *err);
void body_release(struct body *body);
