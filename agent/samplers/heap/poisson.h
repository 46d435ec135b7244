/* poisson.h: the arithmetic of sampling by bytes. It is in integers, so the app's floating-point flags stay as they
 * are. */
#pragma once

#include <stdint.h>

/* An exponentially distributed distance with the given mean, which must be under 2^24. It is -ln(u) * mean, where u is
 * `random` as a fraction of 2^64. */
static inline uint64_t poisson_distance(uint64_t random, uint64_t mean) {
    enum { FRACTION_BITS = 14, LN_2 = 45426 /* times 2^16 */ };
    random |= 1;
    unsigned zeros = (unsigned)__builtin_clzll(random);
    uint64_t mantissa = random << zeros >> 32, log2_mantissa = 0; /* from 1 to 2, times 2^31 */
    /* Squaring doubles the logarithm, so each time that the square reaches 2 the next bit of it is a one. */
    for (unsigned bit = 0; bit < FRACTION_BITS; bit++) {
        mantissa = mantissa * mantissa >> 31;
        uint64_t reached_two = mantissa >> 32;
        log2_mantissa = log2_mantissa << 1 | reached_two;
        mantissa >>= reached_two;
    }
    uint64_t minus_log2_u = ((zeros + UINT64_C(1)) << FRACTION_BITS) - log2_mantissa;
    return minus_log2_u * LN_2 * mean >> (FRACTION_BITS + 16);
}

/* The size divided by its chance of being sampled: size + size / (e^(size / mean) - 1). */
static inline uint64_t poisson_weight(uint64_t size, uint64_t mean) {
    if (size == 0)
        return mean;
    if (size > 16 * mean)
        return size; /* it is all but sure to be sampled */
    /* e^x - 1 by its series, times 2^32. */
    uint64_t x = (size << 32) / mean, sum = 0;
    for (uint64_t term = x, n = 2; term; n++) {
        sum += term;
        term = (uint64_t)((__uint128_t)term * x >> 32) / n;
    }
    return size + (sum ? (size << 32) / sum : mean);
}
