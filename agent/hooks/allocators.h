/* allocators.h: the hooks on malloc and its family, which pass each call on to whichever allocator comes next. */
#pragma once

/* Works out which allocator the process has, and hooks its own entry points or says that it cannot be seen. */
__attribute__((visibility("hidden"))) void allocators_start(void);
