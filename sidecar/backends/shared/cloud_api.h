/* cloud_api.h: the messages of Cloud Profiler v2, which Google and the collector both speak, in the form that
 * operations.h asks for. It sends nothing. */
#pragma once

#include "sidecar/backends/shared/body.h"
#include "sidecar/backends/shared/origin.h"

#define CLOUD_API_FORMAT_HEADER "x-goog-api-format-version: 2" /* brings RetryInfo */

/* CreateProfile, and its reply. */
void cloud_api_write_poll(const struct origin *origin, const struct offer *offer, struct buffer *url,
                          struct buffer *body);
MUST_USE bool cloud_api_read_turn(const struct buffer *reply, unsigned offered_types, int64_t usual_duration,
                                  struct turn *turn, struct error *err);
/* UpdateProfile if the envelope has a turn's name, else CreateOfflineProfile. */
void cloud_api_add_profile(const struct origin *origin, const struct parcel *parcel, struct upload_request *request);
