/* Moved: include the header below instead. */
#include "agent/samplers/contention.h"
