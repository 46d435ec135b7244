/* pages.h: reads many small things that lie near each other in the app, with few system calls. */
#pragma once

#include "agent/launcher/app.h"

/* Call before each pass: until the next, what was read is not read again. */
void pages_forget(void);
/* As app_read. */
bool pages_read(const struct app *app, uint64_t address, void *out, size_t size);
