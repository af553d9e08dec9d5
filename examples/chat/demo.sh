#!/usr/bin/env bash
# Runs the chat demo until Ctrl-C: runctl on a throwaway SQLite file, the page, the worker that runctl wakes, and a
# stand-in for a model.
# Usage: demo.sh PATH_TO_RUNCTL_SERVER. PAGE_PORT and API_PORT choose other ports.
# MODEL_URL, MODEL_NAME and MODEL_KEY choose a real model, which must speak Chat Completions.
set -eu

server=${1:?usage: demo.sh PATH_TO_RUNCTL_SERVER}
here=$(dirname "$0")

if ! php -r 'exit(PHP_VERSION_ID >= 80100 && extension_loaded("curl") ? 0 : 1);'; then
    echo "The demo needs PHP 8.1 or later with curl (Debian: php-cli php-curl)." >&2
    exit 1
fi

page=127.0.0.1:${PAGE_PORT:-8421}
api=127.0.0.1:${API_PORT:-8422}
# Three free ports.
read -r worker model reference < <(php -r '
    $sockets = array_map(fn () => stream_socket_server("tcp://127.0.0.1:0"), range(1, 3));
    echo implode(" ", array_map(fn ($socket) => stream_socket_get_name($socket, false), $sockets)), "\n";')

export MODEL_URL=${MODEL_URL:-http://$model/v1/chat/completions} MODEL_NAME=${MODEL_NAME:-stand-in}
if [[ ! $MODEL_URL =~ ^(https?://[^/]+)(/.*)?/chat/completions(\?.*)?$ ]]; then
    echo "MODEL_URL must be an http or https URL that ends in /chat/completions." >&2
    exit 1
fi
model_origin=${BASH_REMATCH[1]}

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
start php -q -d error_log="$DEMO_DATA/failures" -S "$worker" "$here/worker.php"
start php -q -d output_buffering=0 -S "$model" "$here/model.php"
start "$server" --listen "$api" --db "$DEMO_DATA/demo.db" --cors-origin "http://$page" \
    --wake-url "http://$worker/" --wake-limit 1 --model-origin "$model_origin"
# The reference has a server with no wakes, or the worker would take its examples' jobs before the reader could.
start "$server" --listen "$reference" --db "$DEMO_DATA/reference.db"

for url in "$page/page.css" "$api/readyz" "$reference/readyz"; do
    watch
    until php -r 'exit(@file_get_contents($argv[1]) === false ? 1 : 0);' "http://$url"; do watch; done
done

cat <<EOF
Chat:       http://$page
Its API:    http://$api
Its model:  $model_origin
Reference:  http://$reference/docs (a second server, where you are the worker)
API key:    $RUNCTL_API_KEY
Ctrl-C stops the demo. If a message fails, its cause is printed below.
EOF
touch "$DEMO_DATA/failures"
tail -f "$DEMO_DATA/failures" &
pids+=($!)
while true; do watch; done
