# The lease scripts begin with these lines, which release the leases named in $held when a
# script ends, also after a failed command or a signal. They need curl and jq.
set -eu
rc() {
    curl -sS --fail-with-body --noproxy "localhost,127.0.0.1,::1,${no_proxy:-${NO_PROXY-}}" \
        -H "Authorization: Bearer $RUNCTL_API_KEY" "$RUNCTL_URL/v1/$@"
}
token=$(od -An -N16 -tx1 /dev/urandom | tr -d ' ')
held=
trap 'for name in $held; do rc "leases/$name/release" -d token="$token" || true; done' EXIT
trap 'exit 129' HUP; trap 'exit 130' INT; trap 'exit 143' TERM
