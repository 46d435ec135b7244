#include "tests/unit/check.h"

#include <string.h>

#include "cli/audit/sidecar_log.h"
#include "common/clock.h"

#define NOON (INT64_C(1799064000) * SECOND)
#define AT(time, message, fields) "{\"time\":\"2027-01-04T" time ":00.000Z\",\"message\":\"" message "\"" fields "}\n"
#define LINE(message, fields) AT("11:50", message, fields)
#define FIELD(key, value) ",\"" key "\":\"" value "\""

/* The words are those of the released sidecar, which logs no standing. */
#define START LINE("podprof-sidecar 0.1.0 sends to google at https://x, on the server schedule.", "")
#define OF_APP(message) LINE(message, FIELD("container", "app"))
#define RUNNING START OF_APP("Profiling shop 1.2.3 (native): cpu.")
#define CAUSE(name) LINE("because " name, FIELD("cause", name))
#define RESOLVED(name) LINE("It is gone.", FIELD("resolved", name))
#define PAUSED LINE("Sampling is paused by podprof.dev/paused.", "")
#define KILLED LINE("the worker was killed by signal 9; starting another", "")
#define DELIVERING(time) AT(time, "Profiles delivered so far: 3.", FIELD("standing", "delivering"))

TEST(a_log_gives_only_what_it_shows) {
    static const struct {
        const char *name, *log;
        enum delivery delivery;
        const char *reason;
    } cases[] = {
        {"nothing", "", DELIVERY_UNKNOWN, "does not reach back"},
        {"no JSON", "panic\n\n[1]\n{\"message\":3}\n{\"mess", DELIVERY_UNKNOWN, "does not reach back"},
        {"just begun", START, DELIVERY_UNKNOWN, "no process to sample yet"},
        {"no fault is no proof", RUNNING, DELIVERY_UNPROVEN, "too old"},
        {"rotated", OF_APP("Profiling shop 1.2.3 (native): cpu."), DELIVERY_UNKNOWN, "does not reach back"},
        {"rotated, with a cause", CAUSE("no-route"), DELIVERY_NO, "because no-route"},
        {"a cause that is gone", RUNNING CAUSE("no-route") RESOLVED("no-route"), DELIVERY_UNPROVEN, ""},
        {"one in another's place", RUNNING CAUSE("no-route") CAUSE("role-missing") RESOLVED("role-missing"),
         DELIVERY_UNPROVEN, ""},
        {"one beside another", RUNNING CAUSE("no-route") CAUSE("queue-full") RESOLVED("queue-full"), DELIVERY_NO,
         "because no-route"},
        {"paused", RUNNING PAUSED, DELIVERY_NO, "podprof resume"},
        {"resumed", RUNNING PAUSED LINE("Sampling is resumed.", ""), DELIVERY_UNPROVEN, ""},
        {"no agent", START OF_APP("no agent has been seen"), DELIVERY_NO, "Container app: no agent has been seen"},
        {"a mere remark", RUNNING OF_APP("No heap profile: late"), DELIVERY_UNPROVEN, ""},
        {"a static main program", RUNNING OF_APP("no agent samples the main program, x"), DELIVERY_NO, "main program"},
        {"a share that may have passed", RUNNING OF_APP("93% of the CPU time is not profiled"), DELIVERY_UNKNOWN,
         "93%"},
        {"and that has",
         RUNNING OF_APP("93% of the CPU time is not profiled") OF_APP("The container's problems are gone."),
         DELIVERY_UNPROVEN, ""},
        {"a blown fuse", RUNNING LINE("It died.", FIELD("container", "app") FIELD("fuse", "blown")), DELIVERY_NO,
         "died"},
        {"an earlier worker's fault", RUNNING CAUSE("no-route") KILLED RUNNING, DELIVERY_UNPROVEN, ""},
        {"delivering, with the start rotated away", DELIVERING("11:01"), DELIVERY_YES, ""},
        {"a standing that has grown old", DELIVERING("10:29"), DELIVERY_UNKNOWN, "hourly line"},
        {"no worker since", DELIVERING("11:01") KILLED, DELIVERY_NO, "killed"},
        {"the last standing counts", DELIVERING("11:01") LINE("No route.", FIELD("standing", "stopped")), DELIVERY_NO,
         "No route."},
        {"waiting for a turn", LINE("", FIELD("standing", "waiting")), DELIVERY_UNPROVEN, "a turn"},
        {"a newer sidecar's word", LINE("Dozing.", FIELD("standing", "dozing")), DELIVERY_UNKNOWN, "Dozing."},
    };
    cJSON *containers = cJSON_Parse("[{\"name\": \"app\"}]");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct buffer reason = {0};
        enum delivery delivery = sidecar_log_judge(cases[i].log, containers, NOON, &reason);
        if (delivery != cases[i].delivery || !strstr(buffer_text(&reason), cases[i].reason))
            fail_msg("%s: got %d, %s", cases[i].name, delivery, buffer_text(&reason));
        buffer_release(&reason);
    }
    cJSON_Delete(containers);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_log_gives_only_what_it_shows)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
