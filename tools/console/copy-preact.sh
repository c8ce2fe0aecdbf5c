#!/bin/sh
# Copies the Preact that package.json pins into the console, or into the folder given. Run `npm ci` here first.
set -eu
here=$(dirname "$0")
from=$here/node_modules/preact
to=${1:-$here/../../services/edge/internal/console/ui/preact}

mkdir -p "$to"
cp "$from/LICENSE" "$to"
# A browser resolves "preact" only through an inline import map, which the console's policy forbids.
sed '/^\/\/# sourceMappingURL/d' "$from/dist/preact.module.js" >"$to/preact.js"
sed '/^\/\/# sourceMappingURL/d; s|from"preact"|from"./preact.js"|' "$from/hooks/dist/hooks.module.js" >"$to/hooks.js"
echo 'export * from "preact";' >"$to/preact.d.ts"
echo 'export * from "preact/hooks";' >"$to/hooks.d.ts"
