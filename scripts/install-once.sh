# shellcheck shell=bash
# Sourced by the install scripts of the test suites.

cache_directory="${XDG_CACHE_HOME:-$HOME/.cache}/stepagent"

# install_artifact_once DIRECTORY STAMP COMMAND...
# Runs COMMAND in an empty DIRECTORY, unless DIRECTORY already has STAMP.
# The stamp is written last, so an interrupted install is repeated.
install_artifact_once() (
  local directory="$1" stamp="$2"
  shift 2
  # Checkouts share the cache directory, so only one of them installs at a time.
  mkdir -p "$(dirname "$directory")"
  exec 9>"$directory.lock"
  flock 9
  [[ "$(cat "$directory/installed" 2>/dev/null)" == "$stamp" ]] && return
  echo "Installing into $directory" >&2
  rm -rf "$directory"
  mkdir "$directory"
  cd "$directory"
  "$@"
  echo "$stamp" >installed
)

create_virtual_environment() {
  python3 -m venv .
  bin/pip install --quiet --disable-pip-version-check "$@"
}

# install_python_tool NAME REQUIREMENT
install_python_tool() {
  install_artifact_once "$cache_directory/$1" "$2 $(python3 --version)" create_virtual_environment "$2"
}
