#pragma once

static inline bool subtract_wraps(uint64_t *counter, uint64_t amount) {
    return __builtin_sub_overflow(*counter, amount, counter);
}

static inline bool test_hashed_bit(const uint8_t *table, uint32_t hash) {
    uint32_t bit = hash >> (uintptr_t)table % 32;
    return table[bit / 8] >> bit % 8 & 1;
}

static inline bool glibc_is_single_threaded(void) {
    return false;
}
