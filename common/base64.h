/* base64.h: RFC 4648. Each call appends to `out`. */
#pragma once

#include "common/buffer.h"

bool base64_encode(struct buffer *out, const void *bytes, size_t count);
/* The URL alphabet, with no padding. */
bool base64_encode_url(struct buffer *out, const void *bytes, size_t count);
/* Takes either alphabet, padded or not, as protobuf's JSON form does. False for anything else. */
MUST_USE bool base64_decode(struct buffer *out, const char *text, size_t length);
