#include "common/base64.h"

#include <limits.h>
#include <openssl/evp.h>

bool base64_encode(struct buffer *out, const void *bytes, size_t count) {
    out->failed |= count > INT_MAX / 2;
    if (!buffer_reserve(out, (count + 2) / 3 * 4))
        return false;
    buffer_commit(out, (size_t)EVP_EncodeBlock((unsigned char *)out->data + out->length, bytes, (int)count));
    return true;
}

bool base64_encode_url(struct buffer *out, const void *bytes, size_t count) {
    size_t start = out->length;
    if (!base64_encode(out, bytes, count))
        return false;
    while (out->length > start && out->data[out->length - 1] == '=')
        out->data[--out->length] = '\0';
    for (char *at = out->data + start; *at; at++)
        *at = *at == '+' ? '-' : *at == '/' ? '_' : *at;
    return true;
}

static int digit_value(char digit) {
    if (digit >= 'A' && digit <= 'Z')
        return digit - 'A';
    if (digit >= 'a' && digit <= 'z')
        return digit - 'a' + 26;
    if (digit >= '0' && digit <= '9')
        return digit - '0' + 52;
    return digit == '+' || digit == '-' ? 62 : digit == '/' || digit == '_' ? 63 : -1;
}

/* OpenSSL's decoder knows one alphabet, and needs the padding. */
bool base64_decode(struct buffer *out, const char *text, size_t length) {
    for (int padding = 0; padding < 2 && length && text[length - 1] == '='; padding++)
        length--;
    if (length % 4 == 1 || !buffer_reserve(out, length / 4 * 3 + 2))
        return false;
    size_t count = 0;
    for (unsigned bits = 0, held = 0; length; length--) {
        int value = digit_value(*text++);
        if (value < 0) {
            buffer_commit(out, 0);
            return false;
        }
        bits = (bits << 6 | (unsigned)value) & 0xffff;
        if ((held += 6) >= 8)
            out->data[out->length + count++] = (char)(bits >> (held -= 8));
    }
    buffer_commit(out, count);
    return true;
}
