/* unwind_data.h: a module's code and .eh_frame, read from the app's memory for the agent's stack walker. */
#pragma once

#include "agent/launcher/app.h"
#include "agent/unwind/cfi.h"

/* Forgets what has been read. `app` is the one that all later calls read. */
void unwind_data_start(const struct app *app);

/* For memory that does not change, as a few pages are kept. */
bool unwind_data_read(uint64_t address, void *out, size_t size);

/* Its `header` is 0 if the module has no unwind data. */
struct cfi_table unwind_data_find(const struct app_module *module);

/* The size of the module's thread-local variables. */
uint64_t unwind_data_thread_local_bytes(const struct app_module *module);
