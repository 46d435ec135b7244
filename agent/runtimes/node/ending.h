/* ending.h: keeps the last heap profile whole. When its work is done, Node frees every Buffer before it exits. */
#pragma once

#pragma GCC visibility push(hidden)

void node_ending_prepare(void);
/* Call now and then, on an isolate's thread: it works only once the main thread's context has its environment. */
void node_watch_for_ending(void *isolate);

#pragma GCC visibility pop
