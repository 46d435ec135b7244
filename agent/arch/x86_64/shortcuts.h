#pragma once

static inline bool subtract_wraps(uint64_t *counter, uint64_t amount) {
    bool wraps; /* GCC would make three instructions of this */
    __asm__("sub %2, %1" : "=@ccc"(wraps), "+m"(*counter) : "r"(amount));
    return wraps;
}

static inline bool test_hashed_bit(const uint8_t *table, uint32_t hash) {
    bool is_set; /* a shift looks at only the low five bits of its count, so the address itself serves as one */
    __asm__ volatile("shr %%cl, %1; bt %1, (%2)" : "=@ccc"(is_set), "+r"(hash) : "c"(table));
    return is_set;
}
