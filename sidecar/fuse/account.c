#include "sidecar/fuse/account.h"

#include <inttypes.h>
#include <signal.h>
#include <string.h>

#include "common/clock.h"

static const struct {
    const char *name, *words;
} PLACES[FAULT_PLACE_COUNT] = {
    [FAULT_IN_START] = {"start", "the agent's start"},
    [FAULT_IN_HANDLER] = {"handler", "the agent's signal handler"},
    [FAULT_IN_HOOK] = {"hook", "one of the agent's hooks"},
    [FAULT_IN_HELPER] = {"helper", "the agent's helper thread"},
};

struct word {
    char text[24];
};

static struct word signal_name(int number) {
    struct word name;
    if (sigabbrev_np(number))
        snprintf(name.text, sizeof name.text, "SIG%s", sigabbrev_np(number));
    else
        snprintf(name.text, sizeof name.text, "signal %d", number);
    return name;
}

static struct word in_hexadecimal(uint64_t number) {
    struct word word;
    snprintf(word.text, sizeof word.text, "0x%" PRIx64, number);
    return word;
}

static struct timestamp time_of(const struct strike *strike) {
    const struct ending *ending = &strike->ending;
    return clock_timestamp((strike->evidence == EVIDENCE_FAULT ? ending->fault.second : ending->noticed_second) *
                           SECOND);
}

static int call_of(const struct fuse *fuse, const struct strike *strike) {
    if (fuse->state == FUSE_BLOWN_IN_A_ROW)
        return fuse_common_call(&fuse->strikes[0].ending, &fuse->strikes[1].ending);
    return fuse_common_call(&strike->ending, &strike->ending);
}

/* ---- In words ---- */

static void tell_death(const struct fuse *fuse, const struct strike *strike, struct buffer *out) {
    const struct ending *ending = &strike->ending;
    const struct fault *fault = &ending->fault;
    buffer_printf(out, "At %s, %s (%s) ", time_of(strike).text, ending->program, runtimes[ending->runtime].name);
    if (strike->evidence == EVIDENCE_MARK)
        buffer_printf(out, "was killed while the agent was in system call %d. ", call_of(fuse, strike));
    else
        buffer_printf(out, "died after %s in %s (code %d, offset %s, address %s). ", signal_name(fault->signal).text,
                      PLACES[fault->place].words, fault->code, in_hexadecimal(fault->offset).text,
                      in_hexadecimal(fault->address).text);
}

/* The agent writes a SIGSYS down itself when a filter refuses its calls, as returning from its handler is then fatal.
 */
static bool points_at_a_filter(const struct strike *strike) {
    return strike->evidence == EVIDENCE_MARK || strike->ending.fault.signal == SIGSYS;
}

static void tell_blown(const struct fuse *fuse, const struct strike *last, struct buffer *out) {
    buffer_append_text(out, "The fuse has blown, so programs now start with no agent, and none is profiled. ");
    if (fuse->state == FUSE_BLOWN_BY_A_BURST)
        buffer_printf(out, "%d died in podprof's code within minutes. ", FUSE_FAULTS_IN_A_BURST);
    else
        tell_death(fuse, &fuse->strikes[0], out);
    tell_death(fuse, last, out);
    if (points_at_a_filter(last))
        buffer_append_text(out,
                           "The app has a seccomp filter that the agent could not see. A new pod tries again: allow "
                           "the agent's calls in the filter, or leave the container out with "
                           "podprof.dev/containers. It ran under ");
    else
        buffer_append_text(out, "A new pod tries again. This is a bug in podprof: please report it, with ");
}

static void tell_strike(const struct fuse *fuse, const struct strike *strike, struct buffer *out) {
    tell_death(fuse, strike, out);
    buffer_append_text(out, "A second such death blows the fuse, and programs then start with no agent. ");
    if (strike->evidence == EVIDENCE_MARK)
        buffer_append_text(out,
                           "If its exit status was 159 (SIGSYS), the app has a seccomp filter that the agent could "
                           "not see; otherwise it was chance. It ran under ");
    else if (points_at_a_filter(strike))
        buffer_append_text(out, "The app has a seccomp filter that the agent could not see. It ran under ");
    else
        buffer_append_text(out, "This is a bug in podprof: please report it, with ");
}

void account_in_words(const struct fuse *fuse, const struct fuse_setting *setting, struct buffer *out) {
    const struct strike *latest = fuse_latest_strike(fuse);
    if (!latest) {
        if (fuse->state != FUSE_INTACT)
            buffer_append_text(out,
                               "The fuse has blown, so programs now start with no agent, and none is profiled. The "
                               "sidecar's earlier log says why. A new pod tries again.");
        return;
    }
    if (fuse->state == FUSE_INTACT)
        tell_strike(fuse, latest, out);
    else
        tell_blown(fuse, latest, out);
    buffer_printf(out, "podprof %s, agent build %s, Linux %s on %s.", setting->version, setting->agent_build_id,
                  setting->kernel, setting->architecture);
}

/* ---- In JSON ---- */

static void add_death(const struct fuse *fuse, const struct strike *strike, cJSON *deaths) {
    const struct fault *fault = &strike->ending.fault;
    cJSON *death = cJSON_CreateObject();
    cJSON_AddStringToObject(death, "time", time_of(strike).text);
    cJSON_AddStringToObject(death, "program", strike->ending.program);
    cJSON_AddStringToObject(death, "runtime", runtimes[strike->ending.runtime].name);
    if (strike->evidence == EVIDENCE_MARK) {
        cJSON_AddStringToObject(death, "place", "system-call");
        cJSON_AddNumberToObject(death, "systemCall", call_of(fuse, strike));
    } else {
        cJSON_AddStringToObject(death, "place", PLACES[fault->place].name);
        cJSON_AddStringToObject(death, "signal", signal_name(fault->signal).text);
        cJSON_AddNumberToObject(death, "code", fault->code);
        cJSON_AddStringToObject(death, "offset", in_hexadecimal(fault->offset).text);
        cJSON_AddStringToObject(death, "address", in_hexadecimal(fault->address).text);
    }
    if (!cJSON_AddItemToArray(deaths, death))
        cJSON_Delete(death);
}

void account_in_json(const struct fuse *fuse, const struct fuse_setting *setting, cJSON *object) {
    cJSON_AddBoolToObject(object, "blown", fuse->state != FUSE_INTACT);
    cJSON_AddNumberToObject(object, "deathsSeen", fuse->deaths);
    AUTO(buffer_release) struct buffer message = {0};
    account_in_words(fuse, setting, &message);
    if (!message.length)
        return;
    cJSON_AddStringToObject(object, "message", message.data);
    cJSON_AddStringToObject(object, "version", setting->version);
    cJSON_AddStringToObject(object, "agentBuildId", setting->agent_build_id);
    cJSON_AddStringToObject(object, "kernel", setting->kernel);
    cJSON_AddStringToObject(object, "architecture", setting->architecture);
    cJSON *deaths = cJSON_AddArrayToObject(object, "deaths");
    for (size_t i = 0; i < FUSE_STRIKES; i++)
        if (fuse->strikes[i].evidence)
            add_death(fuse, &fuse->strikes[i], deaths);
}
