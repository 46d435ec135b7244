/* text.h: hashes and encodes the names that a runtime holds. Signal-safe. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <string.h>

enum { UTF8_MAX_BYTES = 4, REPLACEMENT_CHARACTER = 0xfffd };

static inline uint64_t hash_mix(uint64_t value) {
    __uint128_t product = (__uint128_t)(value ^ 0xe7037ed1a0b428dbU) * 0xa0761d6478bd642fU;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

static inline uint64_t hash_bytes(const void *start, size_t length, uint64_t seed) {
    const uint8_t *bytes = start;
    uint64_t hash = hash_mix(seed + length), rest = 0;
    for (uint64_t word; length >= sizeof word; length -= sizeof word, bytes += sizeof word) {
        memcpy(&word, bytes, sizeof word);
        hash = hash_mix(hash ^ word);
    }
    while (length)
        rest = rest << 8 | bytes[--length];
    return hash_mix(hash ^ rest);
}

/* Returns the bytes written. */
static inline size_t put_utf8(char *out, uint32_t point) {
    static const uint8_t first_bits[] = {[1] = 0, [2] = 0xc0, [3] = 0xe0, [4] = 0xf0};
    size_t size = 1 + (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
    for (size_t i = size - 1; i > 0; i--, point >>= 6)
        out[i] = (char)(0x80 | (point & 0x3f));
    out[0] = (char)(first_bits[size] | point);
    return size;
}
