/* paths.h: resolves the URLs in scripts and maps. No I/O. */
#pragma once

#include "common/buffer.h"

/* Appends the path that `url` means in the file `base`. One with a scheme other than file:, such as
 * webpack://app/a.ts, is appended as it is. */
void path_resolve(struct buffer *out, const char *base, const char *url);
/* In place: drops a query or fragment, and decodes %20 and its like. */
void path_from_url(char *url);
