#!/bin/sh
# Replaces one of Data Machine's schedules, whose actions of an older generation are then ignored.
# Both names end with the MD5 of json_encode([$hook, $args, $group]).
# Usage: RUNCTL_URL=… RUNCTL_API_KEY=… schedule.sh
. "$(dirname "$0")/leases.sh"

id=$(printf %s '["datamachine_run_flow_now",[42],"data-machine"]' | md5sum | cut -c1-32)
lock=datamachine_schedule_lock_$id
rc leases/$lock/acquire -d token="$token" -d ttl_seconds=30 -d wait_seconds=5
held=$lock
current=$(rc values/datamachine_schedule_generation_$id)
swap=$(printf %s "$current" |
    jq --arg token "$token" --arg new "$(cat /proc/sys/kernel/random/uuid)" '{$token, key, expected: .value, value: $new}')
rc leases/$lock/swap -d "$swap"
echo "scheduling the new generation"
