# Sourced by the scripts that fetch programs: where they keep them.
# shellcheck shell=bash disable=SC2034
cache=$(realpath -m "${TIDINGS_SERVERS_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/tidings}")
