/* Has the symbols by which CPython is known, but nothing behind them. -DVERSION gives sys.version. */
#include <time.h>

#ifndef VERSION
#define VERSION ""
#endif

char _PyRuntime[4096], PyCode_Type[512];
const char *Py_GetVersion(void);

const char *Py_GetVersion(void) {
    return VERSION;
}

int main(void) {
    while (clock() < CLOCKS_PER_SEC / 10) {
    }
}
