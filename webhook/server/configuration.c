#include "webhook/server/configuration.h"

#include "common/file.h"
#include "common/log.h"

static bool has_changed(struct watched_file *file) {
    return file->path && *file->path && watched_file_changed(file);
}

static bool load_policy(struct configuration *configuration, struct error *err) {
    struct policy *policy = policy_load(configuration->policy_file.path, file_read, err);
    configuration->is_policy_stale = !policy;
    if (policy) {
        policy_free(configuration->policy);
        configuration->policy = policy;
        configuration->loads++;
    }
    return policy;
}

static bool load_settings(struct configuration *configuration, struct error *err) {
    struct settings *settings = settings_load(configuration->settings_file.path, configuration->image, file_read, err);
    configuration->is_settings_stale = !settings;
    if (settings) {
        settings_free(configuration->settings);
        configuration->settings = settings;
        configuration->loads++;
        configuration->ca_file.path = settings->ca_file;
    }
    return settings;
}

bool configuration_load(struct configuration *configuration, struct error *err) {
    /* Notes how the files are now, so that only a later change reloads them. */
    has_changed(&configuration->policy_file);
    has_changed(&configuration->settings_file);
    return load_policy(configuration, err) && load_settings(configuration, err);
}

static void refresh_policy(struct configuration *configuration) {
    struct error err;
    if (!has_changed(&configuration->policy_file))
        return;
    if (load_policy(configuration, &err))
        log_info("reloaded the policy");
    else
        log_error("keeping the last good policy: %s", err.text);
}

/* A failed load is tried again, since the CA file that new settings name may arrive after them. It is logged once. */
static void refresh_settings(struct configuration *configuration) {
    bool was_stale = configuration->is_settings_stale;
    bool has_new_file = has_changed(&configuration->settings_file), has_new_ca = has_changed(&configuration->ca_file);
    if (!has_new_file && !has_new_ca && !was_stale)
        return;
    struct error err;
    bool is_loaded = load_settings(configuration, &err);
    if (is_loaded && (has_new_file || was_stale))
        log_info("reloaded the settings");
    if (!is_loaded && (has_new_file || !was_stale))
        log_error("keeping the last good settings: %s", err.text);
}

void configuration_refresh(struct configuration *configuration) {
    refresh_policy(configuration);
    refresh_settings(configuration);
}

void configuration_release(struct configuration *configuration) {
    policy_free(configuration->policy);
    settings_free(configuration->settings);
}
