# Sourced after deploy/cache.sh: the first release, whose data every later one must open.
# shellcheck shell=bash disable=SC2154

readonly FIRST_RELEASE=aeb54ba
first_release_binary=$cache/tidings-$FIRST_RELEASE

# Builds the binary, unless the cache has it. Cargo tells builds apart by file times, so this one has a
# target folder of its own.
build_first_release() (
  [[ ! -x $first_release_binary ]] || return 0
  local source=$first_release_binary.build
  rm -rf "$source"
  mkdir -p "$source"
  git archive $FIRST_RELEASE | tar --extract --directory "$source"
  cd "$source"
  CARGO_TARGET_DIR=$source/target cargo build --locked --bin tidings
  mv target/debug/tidings "$first_release_binary"
  rm -rf "$source"
)
