#pragma once

static inline bool subtract_wraps(uint64_t *counter, uint64_t amount) {
    bool wraps; /* GCC would make three instructions of this */
    __asm__("sub %2, %1" : "=@ccc"(wraps), "+m"(*counter) : "r"(amount));
    return wraps;
}

static inline bool glibc_is_single_threaded(void) {
    bool is_single; /* tcbhead_t's multiple_threads, whose place is part of glibc's ABI */
    __asm__ volatile("cmpl $0, %%fs:0x18" : "=@ccz"(is_single));
    return is_single;
}

/* A shift looks at only the low five bits of its count, so the address itself serves as one. bt is slow on memory. */
static inline bool test_hashed_bit(const uint8_t *table, uint32_t hash) {
    bool is_set;
    uint32_t word;
    __asm__ volatile("shr %%cl, %1; mov %1, %2; shr $5, %2; mov (%3,%q2,4), %2; bt %1, %2"
                     : "=@ccc"(is_set), "+r"(hash), "=&r"(word)
                     : "c"(table));
    return is_set;
}
