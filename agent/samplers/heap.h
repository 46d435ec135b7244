/* Moved: include the header below instead. */
#include "agent/samplers/heap/heap.h"
