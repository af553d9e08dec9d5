#!/usr/bin/env bash
# Runs the chat demo until Ctrl-C: a runctl server on a throwaway SQLite file, the page, and the worker.
# Usage: demo.sh PATH_TO_RUNCTL_SERVER. PAGE_PORT and API_PORT choose other ports.
set -eu

server=${1:?usage: demo.sh PATH_TO_RUNCTL_SERVER}
here=$(dirname "$0")
page=127.0.0.1:${PAGE_PORT:-8421}
api=127.0.0.1:${API_PORT:-8422}

if ! php -r 'exit(PHP_VERSION_ID >= 80100 && extension_loaded("curl") ? 0 : 1);'; then
    echo "The demo needs PHP 8.1 or later with curl (Debian: php-cli php-curl)." >&2
    exit 1
fi

# Settings meant for a real server must not reach this one.
for name in $(compgen -v RUNCTL_); do unset "$name"; done
RUNCTL_API_KEY=$(php -r 'echo bin2hex(random_bytes(16));')
export RUNCTL_API_KEY RUNCTL_URL=http://$api

data=$(mktemp -d)
pids=()
trap 'kill "${pids[@]}" 2>/dev/null || true; wait; rm -rf "$data"' EXIT
trap 'exit 0' INT TERM

# Pauses, then ends the demo if any part of it has stopped.
watch() {
    sleep 0.3
    for pid in "${pids[@]}"; do
        if ! kill -0 "$pid" 2>/dev/null; then
            echo "Part of the demo stopped (PAGE_PORT and API_PORT choose other ports):" >&2
            tail -n 20 "$data/log" >&2
            exit 1
        fi
    done
}

"$server" --listen "$api" --db "$data/demo.db" --cors-origin "http://$page" >>"$data/log" 2>&1 &
pids+=($!)
php -q -S "$page" -t "$here/public" >>"$data/log" 2>&1 &
pids+=($!)
watch
php "$here/worker.php" &
pids+=($!)

echo "Open http://$page and say something. Ctrl-C stops the demo."
while true; do watch; done
