#include "agent/runtimes/python/interpreter.h"

#include "agent/core/agent.h"
#include "agent/core/link.h"
#include "agent/runtimes/python/reader.h"

enum { LARGEST_FUNCTION = 1 << 20 };

struct python python;

static unsigned module_of(const void *code) {
    bool sure;
    return code ? modules_find(&(struct prober){0}, (uintptr_t)code, &sure) : 0;
}

/* Its end is where the unwind data begins to speak of another function. */
static struct code_range range_of(const void *function) {
    struct code_range range = {(uintptr_t)function, 0};
    unsigned module = module_of(function);
    for (uintptr_t step = LARGEST_FUNCTION, start; module && step; step /= 2) {
        struct rule rule;
        if (cfi_find(&module_table[module].cfi, range.start + range.size + step - 1, &rule, &start) &&
            start == range.start)
            range.size += step;
    }
    return range;
}

bool python_find(void) {
    const char *(*version_text)(void) = link_find("Py_GetVersion");
    if (!version_text)
        return false;
    const unsigned long *number = link_find("Py_Version");
    const void *runtime = link_find("_PyRuntime"), *code_type = link_find("PyCode_Type");
    const void *evaluator = link_find("_PyEval_EvalFrameDefault");
    uint32_t version = number ? (uint32_t)*number : python_parse_version(version_text());
    const char *problem = python_layout_for(version, runtime, code_type, &python.layout);
    python.own_state = link_find("PyGILState_GetThisThreadState");
    python.module = module_of(evaluator);
    if (!problem && !(python.own_state && python.module))
        problem = "Python frames are not shown, because the interpreter's code was not found; use a standard build";
    if (problem) {
        agent_report(problem);
        return false;
    }
    python.runtime = (uintptr_t)runtime;
    python.code_type = (uintptr_t)code_type;
    python.function_type = (uintptr_t)link_find("PyFunction_Type");
    python.gil_holder = link_find("_PyThreadState_UncheckedGet") ?: link_find("PyThreadState_GetUnchecked");
    python.main_interpreter = link_find("PyInterpreterState_Main");
    python.module_serial = module_table[python.module].serial;
    python.libc = module_of(link_find_next("__libc_start_main"));
    python.evaluator = range_of(evaluator);
    /* Python's other locks are semaphores. */
    python.gil_wait = range_of(link_find_next("pthread_cond_timedwait"));
    return true;
}

/* It does not look into the newest interpreter, which another thread may be freeing. */
bool python_may_have_several_gils(void) {
    uintptr_t newest = word_in((const char *)python.runtime, python.layout.at.runtime_interpreters);
    return python.layout.minor >= 12 && (!python.main_interpreter || newest != (uintptr_t)python.main_interpreter());
}

bool python_is_loaded(struct prober *prober) {
    const struct module *module = &module_table[python.module];
    return module->serial == python.module_serial && (module->lasting || module_is_loaded(prober, module));
}
