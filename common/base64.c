#include "common/base64.h"

#include <endian.h>
#include <limits.h>
#include <openssl/evp.h>
#include <pthread.h>
#include <stdint.h>
#include <string.h>

/* The two digits for each value of twelve bits. */
static char pairs[1 << 12][2];

static void fill_pairs(void) {
    static const char digits[] = BASE64_DIGITS;
    for (size_t bits = 0; bits < COUNT_OF(pairs); bits++) {
        pairs[bits][0] = digits[bits >> 6];
        pairs[bits][1] = digits[bits & 0x3f];
    }
}

/* Every patch and every profile passes here, and this takes half the instructions of OpenSSL's encoder. That one does
 * only the last bytes, with their padding. */
bool base64_encode(struct buffer *out, const void *bytes, size_t count) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fill_pairs);
    out->failed |= count > INT_MAX / 2;
    size_t length = (count + 2) / 3 * 4;
    if (!buffer_reserve(out, length))
        return false;
    const unsigned char *from = bytes;
    char *to = out->data + out->length;
    for (; count >= sizeof(uint32_t); count -= 3, from += 3, to += 4) {
        uint32_t word; /* three bytes, and one that is not used */
        memcpy(&word, from, sizeof word);
        word = be32toh(word);
        memcpy(to, pairs[word >> 20], 2);
        memcpy(to + 2, pairs[word >> 8 & 0xfff], 2);
    }
    EVP_EncodeBlock((unsigned char *)to, from, (int)count);
    buffer_commit(out, length);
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

static int value_in_either_alphabet(char digit) {
    if (digit == '-')
        return base64_digit_value('+');
    return base64_digit_value(digit == '_' ? '/' : digit);
}

/* OpenSSL's decoder knows one alphabet, and needs the padding. */
bool base64_decode(struct buffer *out, const char *text, size_t length) {
    for (int padding = 0; padding < 2 && length && text[length - 1] == '='; padding++)
        length--;
    if (length % 4 == 1 || !buffer_reserve(out, length / 4 * 3 + 2))
        return false;
    size_t count = 0;
    for (unsigned bits = 0, held = 0; length; length--) {
        int value = value_in_either_alphabet(*text++);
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
