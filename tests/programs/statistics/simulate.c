/* Judges made-up releases with the product's statistics, and prints how the verdicts fell. The same options give the
 * same result. A profile's sample count for a function is Poisson, around its share of the traffic. */
#include <math.h>
#include <string.h>

#include "common/json_writer.h"
#include "common/options.h"
#include "common/statistics/assessment.h"

enum { MAX_FUNCTIONS = 1000, MAX_PODS = 64, MAX_PROFILES = ASSESSMENT_MOST_OBSERVATIONS, SUSPECT = 0 };
#define SUSPECT_SHARE 0.02
#define WINDOW_SECONDS 10.0

static struct {
    double trials, seed, profiles, pods, functions, samples, skew;
    double traffic, pod_traffic, new_traffic, between_pods, between_minutes, odd_pods, drift, growth;
    bool looks_again;
} model = {.trials = 100,
           .seed = 1,
           .profiles = 60,
           .pods = 6,
           .functions = 200,
           .samples = 1000,
           .skew = 1,
           .traffic = 0.3,
           .new_traffic = 1,
           .between_pods = 0.05,
           .between_minutes = 0.1};

static const struct usage usage = {
    .command = "simulate",
    .synopsis = "[options]",
    .summary = "Spreads are standard deviations of logarithms.",
    .options =
        (struct option_spec[]){
            {"trials", "N", "Pairs of releases", .number = &model.trials},
            {"seed", "N", "Of the generator", .number = &model.seed},
            {"profiles", "N", "On each side", .number = &model.profiles},
            {"pods", "N", "On each side", .number = &model.pods},
            {"functions", "N", "Of the program", .number = &model.functions},
            {"samples", "N", "In an average profile", .number = &model.samples},
            {"skew", "POWER", "The Nth function's share goes as 1/N to this power", .number = &model.skew},
            {"traffic", "SPREAD", "Between profiles", .number = &model.traffic},
            {"pod-traffic", "SPREAD", "Between pods", .number = &model.pod_traffic},
            {"new-traffic", "FACTOR", "Of the new side", .number = &model.new_traffic},
            {"between-pods", "SPREAD", "Of each function's share", .number = &model.between_pods},
            {"between-minutes", "SPREAD", "Of each function's share", .number = &model.between_minutes},
            {"odd-pods", "SPREAD", "Between pods, for every tenth function", .number = &model.odd_pods},
            {"drift", "SPREAD", "Of each share, in steps that last ten minutes", .number = &model.drift},
            {"growth", "PERCENT", "Of the whole, in the function that has 2%", .number = &model.growth},
            {"looks-again", NULL, "Judge after each profile; a change at any look counts", .flag = &model.looks_again},
            {0},
        },
};

static double normal(void) {
    return sqrt(-2 * log(1 - drand48())) * cos(2 * M_PI * drand48());
}

static double factor(double spread) {
    return exp(spread * normal() - spread * spread / 2);
}

static double poisson(double mean) {
    if (mean > 50)
        return fmax(round(mean + sqrt(mean) * normal()), 0);
    int count = 0;
    for (double left = drand48() * exp(mean); left > 1; count++)
        left *= drand48();
    return count;
}

static double shares[MAX_FUNCTIONS], counts[SIDE_COUNT][MAX_PROFILES][MAX_FUNCTIONS];

static void set_shares(void) {
    double sum = 0;
    for (int i = 1; i < model.functions; i++)
        sum += shares[i] = pow(i, -model.skew);
    for (int i = 1; i < model.functions; i++)
        shares[i] *= (1 - SUSPECT_SHARE) / sum;
    shares[SUSPECT] = SUSPECT_SHARE;
}

static void run_side(enum side side) {
    static double of_pod[MAX_PODS][MAX_FUNCTIONS], of_stretch[MAX_FUNCTIONS];
    for (int pod = 0; pod < model.pods; pod++) {
        double traffic = factor(model.pod_traffic) * (side == SIDE_NEW ? model.new_traffic : 1);
        for (int i = 0; i < model.functions; i++)
            of_pod[pod][i] = traffic * factor(i % 10 == 5 && model.odd_pods ? model.odd_pods : model.between_pods);
    }
    for (int profile = 0; profile < model.profiles; profile++) {
        double samples = model.samples * factor(model.traffic);
        for (int i = 0; i < model.functions; i++) {
            of_stretch[i] = profile % 10 ? of_stretch[i] : factor(model.drift);
            double share = shares[i] + (i == SUSPECT && side == SIDE_NEW ? model.growth / 100 : 0);
            counts[side][profile][i] = poisson(samples * share * of_pod[profile % (int)model.pods][i] * of_stretch[i] *
                                               factor(model.between_minutes));
        }
    }
}

static void gather(struct evidence *evidence, int new_profiles) {
    char name[32];
    for (int i = 0; i < model.functions; i++) {
        snprintf(name, sizeof name, "f%d", i);
        evidence_find_function(evidence, name, "");
    }
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        for (int profile = 0; profile < (side == SIDE_NEW ? new_profiles : model.profiles); profile++) {
            snprintf(name, sizeof name, "%d-%d", side, profile % (int)model.pods);
            evidence_begin(evidence, (struct observation){side, name, .time = 60 * (side * model.profiles + profile),
                                                          .length = WINDOW_SECONDS, .profiles = 1});
            for (uint32_t i = 0; i < model.functions; i++) {
                evidence_enter(evidence, i);
                evidence_add(evidence, counts[side][profile][i]);
                evidence_leave(evidence, 0);
            }
        }
    }
}

static struct { int64_t rulings[RULING_COUNT], named_first, intervals_missed, profiles_needed; } tally;

static void note_details(const struct assessment *assessment) {
    tally.named_first +=
        assessment->ruling == RULING_REGRESSED && assessment->functions[0].function->function == SUSPECT;
    tally.profiles_needed += assessment->needed_profiles;
    bool has_missed = false;
    for (size_t i = 0; i < assessment->comparison.count; i++) {
        const struct function_change *each = &assessment->comparison.functions[i];
        double truth = each->function == SUSPECT ? model.growth : 0;
        has_missed |= truth < each->of[REACH_SELF].low || truth > each->of[REACH_SELF].high;
    }
    tally.intervals_missed += has_missed;
}

static enum ruling judge(int new_profiles) {
    AUTO(evidence_release) struct evidence evidence = evidence_new();
    AUTO(assessment_release) struct assessment assessment = {0};
    struct error err;
    evidence.sample_size = 1;
    gather(&evidence, new_profiles);
    if (!assessment_make(&assessment, &evidence, SCALE_WORK, ASSESSMENT_DEFAULT_THRESHOLD, &err))
        options_refuse(&usage, "%s", err.text);
    if (new_profiles == model.profiles)
        note_details(&assessment);
    return assessment.ruling;
}

int main(int argc, char **argv) {
    options_parse(&usage, argc, argv);
    if (model.functions > MAX_FUNCTIONS || model.pods > MAX_PODS || model.profiles > MAX_PROFILES)
        options_refuse(&usage, "too many functions, pods or profiles");
    srand48((long)model.seed);
    set_shares();
    for (int trial = 0; trial < model.trials; trial++) {
        run_side(SIDE_BASE);
        run_side(SIDE_NEW);
        enum ruling ruling = RULING_UNDECIDED;
        for (int seen = model.looks_again ? 1 : (int)model.profiles; seen <= model.profiles; seen++)
            ruling = ruling < RULING_IMPROVED ? judge(seen) : ruling;
        tally.rulings[ruling]++;
    }
    AUTO(buffer_release) struct buffer out = {0};
    struct json_writer json = {.out = &out};
    json_begin_object(&json, NULL);
    for (enum ruling ruling = 0; ruling < RULING_COUNT; ruling++)
        json_write_integer(&json, ruling_name(ruling), tally.rulings[ruling]);
    json_write_integer(&json, "namedFirst", tally.named_first);
    json_write_integer(&json, "intervalsMissed", tally.intervals_missed);
    json_write_integer(&json, "profilesNeeded", tally.profiles_needed);
    json_end_object(&json);
    puts(buffer_text(&out));
    return 0;
}
