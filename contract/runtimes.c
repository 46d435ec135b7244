#include "contract/runtimes.h"

const struct runtime_facts runtimes[RUNTIME_COUNT] = {
    /* Cloud Profiler has no label for native code. Go's profiles have the same shape. */
    [RUNTIME_NATIVE] = {.name = "native", .language = "go", .aliases = {"c", "c++", "rust"}},
    [RUNTIME_PYTHON] = {.name = "python", .language = "python"},
    [RUNTIME_JAVA] = {.name = "java", .language = "java", .aliases = {"jvm"}},
    [RUNTIME_NODE] = {.name = "nodejs", .language = "nodejs", .aliases = {"node"}},
    [RUNTIME_GO] = {.name = "go", .language = "go"},
};
