# Sourced by the checks of an installed binary, which set `subject` and `scratch`, and define `die`.
# shellcheck shell=bash disable=SC2154
readonly WAIT_SECONDS=20
server=''

clean_up() {
  if [[ $server ]]; then kill -KILL "$server" 2>/dev/null && wait "$server" 2>/dev/null || true; fi
  rm -rf "$scratch"
}

running() { kill -0 "$server" 2>/dev/null; }
stopped() { ! running; }

listening() {
  running || die "the server ended: $(<server.log)"
  grep -q '^Admin: ' server.log
}

wait_until() {
  local deadline=$((SECONDS + WAIT_SECONDS))
  until "$1"; do
    ((SECONDS < deadline)) || die "the server is not $1 after $WAIT_SECONDS s: $(<server.log)"
    sleep 0.02
  done
}

printed() { sed -n "s/^$1: *//p" server.log; }

start() {
  : >server.log
  "$@" --listen 127.0.0.1:0 --admin-listen 127.0.0.1:0 </dev/null &>>server.log &
  server=$!
  wait_until listening
}

stop() {
  local status=0
  kill "$server" || die "the server ended: $(<server.log)"
  wait_until stopped
  wait "$server" || status=$?
  server=''
  ((status == 0)) || die "the server ended with $status: $(<server.log)"
}

fetch() { curl --silent --show-error --fail --noproxy '*' --max-time "$WAIT_SECONDS" "$1"; }

# check_chat BINARY SETTINGS COMMAND...: COMMAND starts the server, which must deliver a message.
check_chat() {
  local tidings=$1 settings=$2 text="sent through $subject" received page file
  local chat=(timeout "$WAIT_SECONDS" "$tidings" chat --config "$settings")
  shift 2

  start "$@"
  # `systemctl reload` sends this signal, which must not end the server.
  kill -HUP "$server"
  "${chat[@]}" alice --to bob --url "$(printed Clients)" <<<"$text" &>chat.log ||
    die "alice cannot send: $(cat chat.log server.log)"
  stop

  start "$@"
  received=$("${chat[@]}" bob --to alice --url "$(printed Clients)" --json </dev/null) ||
    die "bob cannot connect"
  [[ $(grep -cF "\"$text\"" <<<"$received") == 1 ]] ||
    die "after a restart bob must get the message once, but got: $received"
  stop

  start "$@" --demo
  page=$(fetch "$(printed Web)") && [[ $page == *'<title>Tidings'* ]] || die "--demo serves no web chat"
  for file in web/src/main.js js/src/index.js; do
    [[ $(fetch "$(printed Web)$file") ]] || die "--demo does not serve $file"
  done
  stop
  echo "$subject: delivers a message across a restart, and serves the web chat."
}
