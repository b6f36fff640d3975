#!/usr/bin/env bash
# Installs moto, on which `npm run test:aws` runs, into the user's cache directory.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/install-once.sh

install_python_tool moto 'moto[server]==5.2.7'
