/* cache.h: remembers the name and line of an instruction for as long as its code object lives, so that a frame seen
 * before costs no look at the interpreter's objects. Signal-safe. */
#pragma once

#include "agent/runtimes/python/frames.h"

#pragma GCC visibility push(hidden)

/* Wraps the code type's destructor, which is how a reused address is told from the one before. */
void python_cache_start(void);

/* Changes whenever a code object is freed, after which its address may be another's. */
extern _Atomic uint32_t python_code_deaths;

/* Take the key before reading the code object. */
uint64_t python_cache_key(const struct segment *segment, const struct python_frame *frame);
/* 0 if there is none. */
uint64_t python_cache_find(uint64_t key);
/* Does nothing if the code object has been freed, as a stale frame's may have been. */
void python_cache_put(struct reader *reader, uint64_t key, uintptr_t code, uint64_t described);

#pragma GCC visibility pop
