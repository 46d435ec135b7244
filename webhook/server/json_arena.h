/* json_arena.h: serves cJSON's allocations from one block while a review is answered. A review makes and frees a
 * thousand small nodes, which through malloc is a third of its cost. The block is also a limit: JSON inside a review's
 * strings that would need more is unreadable. */
#pragma once

enum { JSON_ARENA_BYTES = 64 << 20 };

void json_arena_begin(void);
/* Every tree made since the beginning must be deleted by now. */
void json_arena_end(void);
