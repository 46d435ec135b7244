/* run_files.h: the files FOLDER/TYPE.pb.gz of `podprof run`. `types` has a PROFILE_BIT for each. */
#pragma once

#include "common/error.h"

/* So that an earlier run's profile cannot pass for this one's. */
MUST_USE bool run_files_remove_old(const char *folder, unsigned types, struct error *err);
/* Tells `podprof diff` that their length is the job's own, and not that of a look at a server. */
MUST_USE bool run_files_mark_whole_job(const char *folder, unsigned types, struct error *err);
