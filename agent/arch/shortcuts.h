/* shortcuts.h: the one step of every malloc and the one of every free, in as few instructions as the machine allows. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "agent/arch/arch.h"

/* Subtracts, and tells whether that went below zero and wrapped. */
static inline bool subtract_wraps(uint64_t *counter, uint64_t amount);

/* Tests bit `hash >> shift` of the table, where the shift is the table's address modulo 32. */
static inline bool test_hashed_bit(const uint8_t *table, uint32_t hash);

#include ARCH_FILE(shortcuts.h)
