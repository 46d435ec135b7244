/* Stands in for a JVM that is not HotSpot: it has the invocation interface, and none of HotSpot's tables. */
#include <time.h>

int JNI_CreateJavaVM(void);
__attribute__((noinline)) int JNI_CreateJavaVM(void) {
    while (clock() < CLOCKS_PER_SEC / 3)
        continue;
    return 0;
}

int main(void) {
    volatile int status = JNI_CreateJavaVM();
    return status;
}
