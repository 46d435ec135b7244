/* imports.h: hears when the interpreter has loaded one of the two extension modules that make tasks. */
#pragma once

#pragma GCC visibility push(hidden)

/* Runs in the importing thread, with the GIL, before any Python code has the module. It must leave no exception. */
typedef void module_adopter(void *module);

void python_watch_imports(module_adopter *adopt_asyncio, module_adopter *adopt_greenlet);

#pragma GCC visibility pop
