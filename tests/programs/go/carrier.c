/* A C program with the header of Go's build information amid its data, as one that embeds a Go tool has. */
#include <time.h>

_Alignas(16) char embedded[64] = "not Go's at all.\xff Go buildinf:";

int main(void) {
    while (clock() < CLOCKS_PER_SEC / 3)
        continue;
    return embedded[0] != 'n';
}
