/* terms.h: how the collector runs podprof-symbolizer, the only program on its side that looks into a debug file.
 *
 *   inspect          prints the build id of the file, a space, and 1 if it has DWARF or else 0
 *   name             reads sorted uint64_t addresses from stdin, and prints a pprof. That has a location for each
 *                    address, with no lines if it has no name, and a comment if something is missing. It may end
 *                    early, and leave the later addresses out
 *   fetch ID BYTES   has libdebuginfod download a file of at most BYTES, and prints its path
 *
 * The file of the first two is open as SYMBOLIZER_FILE_FD. On failure each prints the cause, and exits with one of the
 * statuses below. */
#pragma once

#define SYMBOLIZER_PROGRAM "podprof-symbolizer"

enum { SYMBOLIZER_FILE_FD = 3 };
enum { SYMBOLIZER_FAILED = 10, SYMBOLIZER_BAD_FILE, SYMBOLIZER_NOT_FOUND };

enum {
    SYMBOLIZER_MAX_ADDRESSES = 32768,
    SYMBOLIZER_MAX_ANSWER_BYTES = 4 << 20,
    SYMBOLIZER_SECONDS = 120, /* to inspect or to name */
    SYMBOLIZER_FETCH_SECONDS = 600,
};
