/* locking.h: mlockall for the app's memory alone. Ours would count against its limit, and fill with pages that nothing
 * uses. room.h keeps our later mappings out of it. */
#pragma once

/* `next` is libc's mlockall. Returns as that does. */
__attribute__((visibility("hidden"))) int lock_app_memory(int (*next)(int flags), int flags);
