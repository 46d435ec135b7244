/* backup.h: copies a store out, and back in, while a collector runs on it or not. The path "-" is stdout or stdin. */
#pragma once

#include "common/error.h"

/* Writes the store as it was at one instant. It needs no space beside the store. */
MUST_USE bool store_backup(const char *folder, const char *path, struct error *err);
/* Checks a backup, then replaces the store's content with it in one step. */
MUST_USE bool store_restore(const char *folder, const char *path, struct error *err);
