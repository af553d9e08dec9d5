#!/usr/bin/env bash
# Runs the chat demo until Ctrl-C: runctl on a throwaway SQLite file, the page, and the worker that runctl wakes.
# Usage: demo.sh PATH_TO_RUNCTL_SERVER. PAGE_PORT and API_PORT choose other ports.
set -eu

server=${1:?usage: demo.sh PATH_TO_RUNCTL_SERVER}
here=$(dirname "$0")

if ! php -r 'exit(PHP_VERSION_ID >= 80100 && extension_loaded("curl") ? 0 : 1);'; then
    echo "The demo needs PHP 8.1 or later with curl (Debian: php-cli php-curl)." >&2
    exit 1
fi

page=127.0.0.1:${PAGE_PORT:-8421}
api=127.0.0.1:${API_PORT:-8422}
# Two free ports.
read -r worker reference < <(php -r '
    $sockets = [stream_socket_server("tcp://127.0.0.1:0"), stream_socket_server("tcp://127.0.0.1:0")];
    echo stream_socket_get_name($sockets[0], false), " ", stream_socket_get_name($sockets[1], false), "\n";')

# Settings meant for a real server must not reach this one.
for name in $(compgen -v RUNCTL_) PHP_CLI_SERVER_WORKERS; do unset "$name"; done
RUNCTL_API_KEY=$(php -r 'echo bin2hex(random_bytes(16));')
DEMO_DATA=$(mktemp -d)
export RUNCTL_API_KEY RUNCTL_URL=http://$api DEMO_DATA

pids=()
trap 'kill "${pids[@]}" 2>/dev/null || true; wait; rm -rf "$DEMO_DATA"' EXIT
trap 'exit 0' INT TERM

start() {
    "$@" >>"$DEMO_DATA/log" 2>&1 &
    pids+=($!)
}

# Pauses, then ends the demo if any part of it has stopped.
watch() {
    sleep 0.3
    for pid in "${pids[@]}"; do
        if ! kill -0 "$pid" 2>/dev/null; then
            echo "Part of the demo stopped (PAGE_PORT and API_PORT choose other ports):" >&2
            tail -n 20 "$DEMO_DATA/log" >&2
            exit 1
        fi
    done
}

# PHP's own server runs one request at a time, so the worker has one to itself, and is woken for one job at a time.
start php -q -S "$page" -t "$here/public"
start php -q -S "$worker" "$here/worker.php"
start "$server" --listen "$api" --db "$DEMO_DATA/demo.db" --cors-origin "http://$page" \
    --wake-url "http://$worker/" --wake-limit 1
# The reference has a server with no wakes, or the worker would take its examples' jobs before the reader could.
start "$server" --listen "$reference" --db "$DEMO_DATA/reference.db"

for url in "$page/chat.css" "$api/readyz" "$reference/readyz"; do
    watch
    until php -r 'exit(@file_get_contents($argv[1]) === false ? 1 : 0);' "http://$url"; do watch; done
done

cat <<EOF
Chat:       http://$page
Its API:    http://$api
Reference:  http://$reference/docs (a second server, where you are the worker)
API key:    $RUNCTL_API_KEY
Ctrl-C stops the demo.
EOF
while true; do watch; done
