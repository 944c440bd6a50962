cluster_name: "@CLUSTER@"
partitioner: org.apache.cassandra.dht.Murmur3Partitioner
# This snitch names the data center datacenter1.
endpoint_snitch: SimpleSnitch
listen_address: "@HOST@"
rpc_address: "@HOST@"
native_transport_port: @PORT@
storage_port: @PEER_PORT@

# Seeds with fixed tokens need no bootstrap, so all nodes can start at once.
seed_provider:
  - class_name: org.apache.cassandra.locator.SimpleSeedProvider
    parameters:
      - seeds: "@SEEDS@"
auto_bootstrap: false
num_tokens: 1
initial_token: "@TOKEN@"

data_file_directories: [data/tables]
commitlog_directory: data/commitlog
hints_directory: data/hints
saved_caches_directory: data/caches
cdc_raw_directory: data/cdc

# A write is acknowledged only after its fsync.
commitlog_sync: batch
commitlog_total_space: 256MiB

# Tests drop many keyspaces, and need no snapshot of them.
auto_snapshot: false
# A busy machine should slow a test, not fail it.
write_request_timeout: 5s

# Looking up one row of a large partition means decoding a block of this size.
column_index_size: 4KiB

concurrent_reads: 8
concurrent_writes: 16
concurrent_compactors: 1
native_transport_max_threads: 32
file_cache_size: 32MiB
networking_cache_size: 32MiB
key_cache_size: 8MiB
counter_cache_size: 0MiB

# The default needs a native library that cassandra-all does not bring.
crypto_provider:
  - class_name: org.apache.cassandra.security.JREProvider
