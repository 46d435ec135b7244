/* lines.h: finds an instruction's line in a code object's table. It reads nothing outside the table. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* `offset` counts bytes of bytecode. An instruction that has no line of its own gets that of the one before it. */
__attribute__((visibility("hidden"))) uint32_t python_line(unsigned minor, const uint8_t *table, size_t size,
                                                           uint32_t first_line, int64_t offset);
