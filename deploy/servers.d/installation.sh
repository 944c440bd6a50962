# Sourced after cache.sh: the versions of NATS and Cassandra, where they are installed, and which Java
# runs Cassandra.
# shellcheck shell=bash disable=SC2034,SC2154

# Tidings needs 2.14.4 or later, which fences proposals by Raft term.
readonly NATS_VERSION=2.15.3
readonly CASSANDRA_VERSION=5.0.9

nats_home=$cache/nats-$NATS_VERSION
cassandra_home=$cache/cassandra-$CASSANDRA_VERSION

# Prints the path of a Java 17. Cassandra 5 does not run on a newer one, which the default may be.
find_java() {
  local java
  for java in "${JAVA_HOME:+$JAVA_HOME/bin/java}" "$(command -v java)" /usr/lib/jvm/*/bin/java; do
    if [[ -x $java && $("$java" -version 2>&1) == *'version "17'* ]]; then
      realpath "$java"
      return
    fi
  done
  return 1
}
