#!/usr/bin/env bash
# Installs MiniStack, cfn-lint and the wheels of the test project's Python tool into the user's cache directory.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/install-once.sh

install_python_tool ministack ministack==1.6.4
install_python_tool cfn-lint cfn-lint==1.65.0

# Synth runs pip without network access, so the wheels for Lambda's platform are downloaded here.
requirements="$PWD/test/e2e/deploy/stack/agents/requirements.txt"
pip_options=(--platform=manylinux_2_28_aarch64 --python-version=3.15 --only-binary=:all:)
install_artifact_once "$cache_directory/wheels" "$(cat "$requirements") ${pip_options[*]}" \
  python3 -m pip download --quiet --disable-pip-version-check "${pip_options[@]}" --requirement "$requirements"
