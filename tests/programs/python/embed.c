/* embed LIBPYTHON CODE [CODE]: loads Python late, runs the second code in another interpreter, then unloads it all. */
#include <dlfcn.h>
#include <stdlib.h>
#include <time.h>

static void *library;
#define CALL(name, argument) ((void *(*)(const void *))dlsym(library, name))(argument)

__attribute__((noinline)) static void host_script(const char *code) {
    if ((int)(long)((void *(*)(const char *, void *))dlsym(library, "PyRun_SimpleStringFlags"))(code, NULL) != 0)
        exit(1);
}

__attribute__((noinline)) static void host_afterwards(void) {
    for (clock_t end = clock() + CLOCKS_PER_SEC * 6 / 10; clock() < end;) {
        void *volatile block = malloc(100000);
        free(block);
    }
}

int main(int count, char **words) {
    if (!(library = dlopen(words[1], RTLD_NOW | RTLD_GLOBAL | (getenv("DEEPBIND") ? RTLD_DEEPBIND : 0))))
        return 2;
    CALL("Py_Initialize", NULL);
    host_script(words[2]);
    if (count > 3) {
        void *first = CALL("PyThreadState_Get", NULL), *second = CALL("Py_NewInterpreter", NULL);
        host_script(words[3]);
        CALL("Py_EndInterpreter", second);
        CALL("PyThreadState_Swap", first);
    }
    CALL("Py_Finalize", NULL);
    dlclose(library);
    host_afterwards();
    return 0;
}
