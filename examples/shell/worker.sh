#!/usr/bin/env bash
# Answers one session's messages until none is left. It needs curl and jq.
# Usage: RUNCTL_URL=… RUNCTL_API_KEY=… worker.sh OWNER SESSION
set -euo pipefail
owner=$1 session=$2

# post PATH JQ-OBJECT sets $reply. Its key makes curl's retries safe.
post() {
  reply=$(jq -n --arg session "$session" --arg run "${run-}" --arg token "${token-}" --argjson claim "${claim-null}" "$2" |
    curl -sS --retry 5 --retry-all-errors --data-binary @- "$RUNCTL_URL/v1/$1" \
      --noproxy "localhost,127.0.0.1,::1,${no_proxy:-${NO_PROXY-}}" \
      -H "Authorization: Bearer $RUNCTL_API_KEY" -H "Runctl-Owner: $owner" -H "Runctl-Path: /v1/$1" \
      -H "Idempotency-Key: $(od -An -N16 -tx1 /dev/urandom | tr -d ' ')" | jq -s last)
}
got() { jq -r "$1 // empty" <<<"$reply"; }
must() { post "$@" && [[ -z $(got .code) ]] || { got .detail >&2; exit 1; }; }

must runs '{session_id: $session, on_busy: "reject", ttl_seconds: 60}'
run=$(got .run_id) token=$(got .claim_token) path=sessions/$(got '(.session_id | @uri)')
trap '(($? == 0)) || post "runs/$run/finish" "{claim_token: \$token, status: \"failed\"}" || true' EXIT
trap 'exit 129' HUP; trap 'exit 130' INT; trap 'exit 143' TERM

while true; do
  must "runs/$run/heartbeat" '{claim_token: $token}'
  if [[ $(got .status) == cancelling ]]; then
    must "runs/$run/finish" '{claim_token: $token, status: "cancelled"}'
    break
  fi

  must "$path/claim" '{run_id: $run, claim_token: $token, limit: 1, ack_seconds: 60, wait_seconds: 1}'
  claim=$reply
  if [[ -n $(got .claim_id) ]]; then
    # Call the model here, with a heartbeat or an event at least once a minute.
    must "runs/$run/events" '{claim_token: $token, type: "answer", message: "You said: \($claim.messages[0].message)"}'
    must "$path/ack" '{claim_id: $claim.claim_id}'
    continue
  fi

  post "runs/$run/finish" '{claim_token: $token, if_drained: true}'
  case $(got .code) in
    '') break ;;
    queue_not_empty) ;; # a message has just come
    *) got .detail >&2; exit 1 ;;
  esac
done
