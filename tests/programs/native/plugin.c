/* Built twice, with different names and frame sizes at the same addresses. */
#include "tests/programs/native/work.h"

#ifndef NAME
#define NAME first_work
#define FRAME_BYTES 200
#endif

FRAME void NAME(double duration) {
    char room[FRAME_BYTES];
    keep(room);
    burn(duration);
}

void enter(double duration);
void enter(double duration) {
    NAME(duration);
    NO_TAIL_CALL();
}

void allocate(void);
void allocate(void) {
    free(keep(malloc(100000)));
    NO_TAIL_CALL();
}
