#!/bin/sh
# Zips the plugin or the client as DIST/runctl-plugin.zip or DIST/runctl-client.zip.
# Usage: package.sh plugin|client DIST [VERSION]
set -eu

php=$(cd "$(dirname "$0")" && pwd)
mkdir -p "$2"
archive=$(cd "$2" && pwd)/runctl-$1.zip
version=${3:-0.0.0-dev}

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
cd "$stage"

if [ "$1" = plugin ]; then
    top=runctl # WordPress knows a plugin by its folder, so this never changes.
    cp -R "$php/plugin" "$top"
    cp -R "$php/client" "$top/client"
    assets=$stage/$top/assets/${version#v}
    mkdir -p "$assets"
    (cd "$php/../web" && find . -name '*.js' | tar -cf - -T -) | tar -xf - -C "$assets"
    for file in runctl.php readme.txt src/Script.php; do
        sed "s|0\.0\.0-dev|${version#v}|" "$php/plugin/$file" >"$top/$file"
    done
else
    top=runctl-client
    cp -R "$php/client" "$top"
fi
cp "$php/../LICENSE" "$top/"

rm -f "$archive"
zip -qrX "$archive" "$top"
