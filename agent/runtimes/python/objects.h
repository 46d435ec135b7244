/* objects.h: samples Python's own allocator, whose small objects never reach malloc. */
#pragma once

/* The hooks add no header to a block and keep the allocator's context, so any thread may put them in at any time. */
__attribute__((visibility("hidden"))) void python_watch_objects(void);
