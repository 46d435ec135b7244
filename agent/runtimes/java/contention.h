/* contention.h: times the waits for monitors and for the locks of java.util.concurrent. */
#pragma once

#include "agent/runtimes/java/jvmti.h"

#pragma GCC visibility push(hidden)

/* Call before the VM starts. `vm_code` is any address in its library. */
void java_watch_parking(const void *vm_code);
/* Asks for the capability, and fills in the callbacks of the events that it needs. */
void java_watch_monitors(jvmti_env *jvmti, struct jvmti_callbacks *callbacks);

#pragma GCC visibility pop
