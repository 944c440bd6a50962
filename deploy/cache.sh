# Sourced by the scripts that fetch programs: `cache` is the folder that they keep them in.
# shellcheck shell=bash disable=SC2034
cache=$(realpath -m "${TIDINGS_SERVERS_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/tidings}")
