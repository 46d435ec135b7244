"""Calls each method of the API at argv[1] through Google's Python client, and prints what came back."""

import json
import sys

import httplib2
from googleapiclient import discovery, errors

endpoint, profile_bytes = sys.argv[1:]
options = {"api_endpoint": endpoint}
api = discovery.build("cloudprofiler", "v2", http=httplib2.Http(), static_discovery=True, client_options=options)
profiles, parent = api.projects().profiles(), "projects/demo-project"
deployment = {"projectId": "demo-project", "target": "billing", "labels": {"language": "python", "version": "1.2"}}
ask = {"deployment": deployment, "profileType": ["WALL"]}

seen = {"created": profiles.create(parent=parent, body=ask).execute()}
update = {"profileBytes": profile_bytes, "labels": {"instance": "node-1"}}
seen["updated"] = profiles.patch(name=seen["created"]["name"], updateMask="profileBytes,labels", body=update).execute()
offline = {"deployment": deployment, "profileType": "CPU", "duration": "10s", "profileBytes": profile_bytes}
seen["offline"] = profiles.createOffline(parent=parent, body=offline).execute()

seen["pages"], request = [], profiles.list(parent=parent, pageSize=1)
while request:
    seen["pages"].append(request.execute())
    request = profiles.list_next(request, seen["pages"][-1])

try:
    profiles.create(parent=parent, body=ask).execute()
except errors.HttpError as error:
    seen["throttled"] = {"status": error.status_code, "details": error.error_details}
seen["schemas"] = {name: list(schema["properties"]) for name, schema in api._rootDesc["schemas"].items()}
print(json.dumps(seen))
