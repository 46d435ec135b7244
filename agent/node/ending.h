/* ending.h: keeps the last heap profile whole. When its work is done, Node frees every Buffer before it exits. */
#pragma once

#pragma GCC visibility push(hidden)

/* For the main thread's isolate, on that thread. */
void node_watch_for_ending(void *isolate);

#pragma GCC visibility pop
