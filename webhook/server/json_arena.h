/* json_arena.h: serves cJSON's allocations from one block while a review is answered. A review makes and frees a
 * thousand small nodes, which through malloc is a third of its cost. What does not fit goes to malloc. */
#pragma once

void json_arena_begin(void);
/* Every tree made since the beginning must be deleted by now. */
void json_arena_end(void);
