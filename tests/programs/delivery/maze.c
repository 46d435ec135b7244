/* Wanders through a table of generated functions, so that every stack is new and every profile is large. */
#include <stdlib.h>
#include <unistd.h>

enum { DEPTH = 40 };

/* Each of these only calls step. */
extern void (*const rooms[])(long depth);
extern const long room_count;
void step(long depth);

void step(long depth) {
    if (depth < DEPTH)
        rooms[random() % room_count](depth + 1);
    for (volatile int i = 0; depth == DEPTH && i < 2000000; i++)
        continue;
}

int main(void) {
    for (;;) {
        step(0);
        usleep(1000);
    }
}
