#!/bin/sh
# Runs the whole topology in a folder of its own, where it finds the test's input.txt.
set -eu
topology=$(cd "$(dirname "$0")" && pwd)/topology.yaml
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cd "$folder"

printf 'the wind\nthe rain\n' >input.txt
gale run "$topology" >printed

expect() { grep -qxF "$1" printed || { echo "FAIL: $1 is not in:"; cat printed; exit 1; }; }
expect '{"word":"the","count":2}'
expect '{"word":"rain","count":1}'
echo ok
