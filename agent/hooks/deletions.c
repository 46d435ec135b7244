/* The calls that delete a file, after which a library that was loaded from it would have no names. */
#include <fcntl.h>

#include "agent/core/hand_over.h"
#include "agent/hooks/hook.h"

HOOK(long, unlink, ANY_PARAMETERS) {
    hand_over_if_loaded(AT_FDCWD, (const char *)a);
    return NEXT(unlink)(ANY_ARGUMENTS);
}

HOOK(long, remove, ANY_PARAMETERS) {
    hand_over_if_loaded(AT_FDCWD, (const char *)a);
    return NEXT(remove)(ANY_ARGUMENTS);
}

HOOK(long, unlinkat, ANY_PARAMETERS) {
    hand_over_if_loaded((int)a, (const char *)b);
    return NEXT(unlinkat)(ANY_ARGUMENTS);
}
