#include "webhook/server/configuration.h"

#include "common/log.h"

static bool has_changed(struct watched_file *file) {
    return file->path && *file->path && watched_file_changed(file);
}

static bool load_policy(struct configuration *configuration, struct error *err) {
    struct policy *policy = policy_load(configuration->policy_file.path, err);
    configuration->is_policy_stale = !policy;
    if (policy) {
        policy_free(configuration->policy);
        configuration->policy = policy;
    }
    return policy;
}

static bool load_settings(struct configuration *configuration, struct error *err) {
    struct settings *settings = settings_load(configuration->settings_file.path, configuration->image, err);
    configuration->is_settings_stale = !settings;
    if (settings) {
        settings_free(configuration->settings);
        configuration->settings = settings;
        configuration->ca_file.path = settings->ca_file;
    }
    return settings;
}

bool configuration_load(struct configuration *configuration, struct error *err) {
    has_changed(&configuration->policy_file);
    has_changed(&configuration->settings_file);
    return load_policy(configuration, err) && load_settings(configuration, err);
}

void configuration_refresh(struct configuration *configuration) {
    struct error err;
    if (has_changed(&configuration->policy_file)) {
        if (load_policy(configuration, &err))
            log_info("reloaded the policy");
        else
            log_error("keeping the last good policy: %s", err.text);
    }
    /* A failed load is tried again: the CA file that new settings name may arrive after them. */
    bool was_stale = configuration->is_settings_stale, is_new = has_changed(&configuration->settings_file);
    if (!has_changed(&configuration->ca_file) && !is_new && !was_stale)
        return;
    if (!load_settings(configuration, &err)) {
        if (is_new || !was_stale)
            log_error("keeping the last good settings: %s", err.text);
    } else if (is_new || was_stale) {
        log_info("reloaded the settings");
    }
}

void configuration_release(struct configuration *configuration) {
    policy_free(configuration->policy);
    settings_free(configuration->settings);
}
