"""Runs under Google's own Python libraries.

discovery: prints the API's discovery document.
refresh FILE URL: gets a token with those credentials, sending every request to URL's host.
"""

import sys
from urllib.parse import urlsplit

import google.auth
import google_auth_httplib2
import httplib2
from googleapiclient import discovery_cache


def refresh(path, stand_in):
    class Redirected(google_auth_httplib2.Request):
        def __call__(self, url, *arguments, **options):
            return super().__call__(stand_in + urlsplit(url).path, *arguments, **options)

    credentials, _ = google.auth.load_credentials_from_file(path)
    if credentials.requires_scopes:
        credentials = credentials.with_scopes(["https://www.googleapis.com/auth/monitoring.write"])
    credentials.refresh(Redirected(httplib2.Http()))
    return credentials.token


print(discovery_cache.get_static_doc("cloudprofiler", "v2") if sys.argv[1] == "discovery" else refresh(*sys.argv[2:]))
