/* objects.h: the Java heap, from the VM's sampled allocations. */
#pragma once

#include "agent/runtimes/java/jvmti.h"

#pragma GCC visibility push(hidden)

/* Asks for the capabilities, and fills in the callbacks of the events that it needs. */
void java_objects_start(jvmti_env *jvmti, struct jvmti_callbacks *callbacks);
/* Brings the live heap up to date, with no call into the VM. Returns the nanoseconds until it is due again. */
int64_t java_objects_sweep(void);

#pragma GCC visibility pop
