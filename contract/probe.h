/* probe.h: how podprof-certs learns that the API server can call the webhook.
 *
 *   podprof-certs --- a dry run that sets PROBE_LABEL ---> API server --- PROBE_PATH/NAME ---> webhook
 *                 <-------------------- a warning for each: PROBE_ANSWER, then NAME ----------
 *
 * The chart's probe.yaml has an entry for each NAME. */
#pragma once

#define PROBE_CONFIGURATION "podprof-probe"
#define PROBE_LABEL "podprof.dev/probe"
#define PROBE_PATH "/probe/"
#define PROBE_ANSWER "podprof answered the probe "
#define PROBE_NAMES "mutate", "validate", "standby"
