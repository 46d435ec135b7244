/* interval.h: the mean distance between HotSpot's allocation samples. The VM pays about a microsecond for each, even
 * one that is then thinned out, so the distance grows to as much as 4 MiB while they come very fast. */
#pragma once

#include "agent/runtimes/java/jvmti.h"

/* For each sample, on the thread that allocated. Returns the bytes that it stands for. */
__attribute__((visibility("hidden"))) uint64_t java_interval_weigh(jvmti_env *jvmti, uint64_t size);
