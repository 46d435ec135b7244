/* debug_copy.h: recognises the pod that `kubectl debug --copy-to` makes, which kubectl does not mark. */
#pragma once

#include "webhook/decisions/workload/subject.h"

bool is_debug_copy(const struct subject *subject);
