/* rename.h: puts the names from debug files into a stored profile as it is read. What is stored never changes. */
#pragma once

#include "collector/symbols/naming.h"

/* A pprof_editor, whose context is a struct naming. It renames the frames that a sidecar gave no source file, and adds
 * a comment for each program or library that is left short of names. */
bool rename_frames(void *naming, struct pprof_file *file, struct error *err);
