/* base64.h: RFC 4648. Each call appends to `out`. */
#pragma once

#include "common/buffer.h"

#define BASE64_DIGITS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"

/* Its place in BASE64_DIGITS, or -1. */
static inline int base64_digit_value(int digit) {
    if (digit >= 'A' && digit <= 'Z')
        return digit - 'A';
    if (digit >= 'a' && digit <= 'z')
        return digit - 'a' + 26;
    if (digit >= '0' && digit <= '9')
        return digit - '0' + 52;
    if (digit == '+')
        return 62;
    return digit == '/' ? 63 : -1;
}

bool base64_encode(struct buffer *out, const void *bytes, size_t count);
/* The URL alphabet, with no padding. */
bool base64_encode_url(struct buffer *out, const void *bytes, size_t count);
/* Takes either alphabet, padded or not, as protobuf's JSON form does. False for anything else. */
MUST_USE bool base64_decode(struct buffer *out, const char *text, size_t length);
