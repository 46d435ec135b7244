#include "agent/lock.h"

__thread bool lock_is_held;
