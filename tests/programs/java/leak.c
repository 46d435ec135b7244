/* The native method of Memory.java. */
#include <stdlib.h>

void *volatile leaked;

void Java_Memory_leakInC(void *env, void *class, int bytes);
void Java_Memory_leakInC(void *env, void *class, int bytes) {
    (void)env, (void)class;
    leaked = malloc((size_t)bytes);
}
