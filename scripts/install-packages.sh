#!/usr/bin/env bash
# Packs the previous release and this checkout, and installs each tarball as a user would.
# `npm run test:deploy` and `npm run test:live` link the resulting node_modules into their projects.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/install-once.sh

repository="$PWD"
release_commit=4a00256
npm_options=(--prefer-offline --no-audit --no-fund --loglevel=error)

# Starting from the lockfile in $1 selects the dependency versions that the package was developed with.
create_project() {
  echo '{}' >package.json
  cp "$1/package-lock.json" .
}

# Packs the source directory $1, and installs the tarball into the current directory.
install_tarball() {
  local tarball
  tarball="$(npm pack --silent "$1")"
  npm install "${npm_options[@]}" "./$tarball"
}

install_release() {
  mkdir source
  git -C "$repository" archive "$release_commit" | tar -x -C source
  npm --prefix source ci --ignore-scripts "${npm_options[@]}"
  create_project source
  install_tarball ./source
  rm -rf source
}

install_artifact_once "$cache_directory/release" "$release_commit" install_release

install_artifact_once .tools/package "$(cksum <package-lock.json)" create_project "$repository"
cd .tools/package
install_tarball "$repository"
