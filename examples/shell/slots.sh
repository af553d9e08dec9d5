#!/bin/sh
# Takes one of the site's 3 slots for AI calls and one of the provider's 2, or neither. Limits are
# not stored, so all callers must give the same. Leave out "pool" for slots that PHP does not share.
# Usage: RUNCTL_URL=… RUNCTL_API_KEY=… slots.sh
. "$(dirname "$0")/leases.sh"

slots=$(rc slots/acquire -d '{"pool": "datamachine_pipeline_ai_lease_", "token": "'"$token"'",
    "scopes": [{"scope": "site", "limit": 3}, {"scope": "provider_openai", "limit": 2}],
    "ttl_seconds": 600, "wait_seconds": 30}')
held=$(printf %s "$slots" | jq -r '.leases[].name')
echo "calling the model"
