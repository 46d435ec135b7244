/* start.h: the agent's beginning, and its passage through fork and exit. */
#pragma once

/* Starts the agent, if that has not happened. It is the library's constructor, but a hook can run before that. */
__attribute__((visibility("hidden"))) void agent_start(void);
