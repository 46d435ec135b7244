/* reads.h: the requests that read: ListProfiles, and what the UI and the CLI ask for. */
#pragma once

#include "collector/call.h"

enum { READS_MAX_BACKLOG = 64 };

/* Each of these takes a call whose reader has been checked. */
void reads_list(struct call *call);
void reads_services(struct call *call);
void reads_choices(struct call *call);
void reads_tree(struct call *call);
void reads_profile(struct call *call);
void reads_history(struct call *call);
void reads_lines(struct call *call);
void reads_comparison(struct call *call);
void reads_verdict(struct call *call);
void reads_releases(struct call *call);
void reads_timeline(struct call *call);
void reads_fleet(struct call *call);
void reads_fleet_functions(struct call *call);
void reads_status(struct call *call);
