/* keyring.h: offers a lookup one login after another: those of the pod's pull secrets, those of podprof's own, none at
 * all, and last the webhook's Google identity. Each is fetched only when those before it have been refused, and no
 * Secret is kept. */
#pragma once

#include "common/kube_api.h"
#include "webhook/server/images/settings.h"

struct keyring;
struct login_search;

enum login_kind { LOGIN_FROM_SECRET, LOGIN_ANONYMOUS, LOGIN_FROM_GOOGLE, LOGIN_NONE_LEFT };

/* `login` is USER:PASSWORD or empty, and lasts for the call. The search must not be freed from here. */
typedef void login_offer(void *context, enum login_kind kind, const struct buffer *login);

/* `api` may be NULL. It and `settings` are borrowed. */
MUST_USE struct keyring *keyring_new(struct event_base *loop, struct kube_api *api,
                                     const struct lookup_settings *settings);
/* Free its searches first. Takes NULL. */
void keyring_free(struct keyring *keyring);

/* `pod_secrets` are names in `namespace`, parted by spaces. All is borrowed. NULL when out of memory. */
MUST_USE struct login_search *login_search_new(struct keyring *keyring, const struct image_location *image,
                                               const char *namespace, const char *pod_secrets, login_offer *offer,
                                               void *context);
/* Makes one offer, perhaps before it returns. */
void login_search_next(struct login_search *search);
/* Why the logins did not do, to follow "the registry HOST"; or NULL if there was none to try. */
const char *login_search_explain(const struct login_search *search);
/* Takes NULL. */
void login_search_free(struct login_search *search);
