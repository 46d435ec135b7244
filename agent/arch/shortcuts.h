/* shortcuts.h: the steps that every malloc, free and wait takes, in as few instructions as the machine allows. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "agent/arch/arch.h"

/* Subtracts, and tells whether that went below zero and wrapped. */
static inline bool subtract_wraps(uint64_t *counter, uint64_t amount);

/* Tests bit `hash >> shift` of the table, where the shift is the table's address modulo 32. */
static inline bool test_hashed_bit(const uint8_t *table, uint32_t hash);

/* Under glibc: whether no thread has been made or cancelled, so that no call is a cancellation point. False if that
 * cannot be told at once. */
static inline bool glibc_is_single_threaded(void);

#include ARCH_FILE(shortcuts.h)
