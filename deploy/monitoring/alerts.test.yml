# For `promtool test rules`. Series have one value a minute, and each instance is named for its case.
rule_files: [alerts.yml]

tests:
  - name: a node that stays down, not one that restarts
    interval: 1m
    input_series:
      - series: up{instance="dead", job="tidings"}
        values: 1 0x5
      - series: up{instance="restarted", job="tidings"}
        values: 1 1 0 0 1 1
      - series: up{instance="other", job="other"}
        values: 0x5
    alert_rule_test:
      - eval_time: 2m
        alertname: TidingsDown
        exp_alerts: []
      - eval_time: 3m
        alertname: TidingsDown
        exp_alerts:
          - exp_labels: {instance: dead, job: tidings, severity: critical}
            exp_annotations: &down
              summary: Prometheus cannot reach a node.
              runbook: docs/runbook.md#tidingsdown

  - name: a job without targets
    interval: 1m
    input_series: []
    alert_rule_test:
      - eval_time: 1m
        alertname: TidingsDown
        exp_alerts: []
      - eval_time: 2m
        alertname: TidingsDown
        exp_alerts:
          - exp_labels: {job: tidings, severity: critical}
            exp_annotations: *down

  - name: a third restart, not an upgrade and its rollback
    interval: 1m
    input_series:
      - series: tidings_cpu_seconds_total{instance="crashing"}
        values: 9 1 5 1 5 1 2+1x40
      - series: tidings_cpu_seconds_total{instance="rolled-back"}
        values: 9 1 5 1+1x40
    alert_rule_test:
      - eval_time: 4m
        alertname: TidingsRestarting
        exp_alerts: []
      - eval_time: 40m
        alertname: TidingsRestarting
        exp_alerts: []
      - eval_time: 5m
        alertname: TidingsRestarting
        exp_alerts:
          - exp_labels: {instance: crashing, severity: warning}
            exp_annotations:
              summary: A node keeps restarting.
              runbook: docs/runbook.md#tidingsrestarting

  - name: a node that is not ready, unless it is draining
    interval: 1m
    input_series:
      - series: tidings_ready{instance="broken"}
        values: 1 0x5
      - series: tidings_draining{instance="broken"}
        values: 0x6
      - series: tidings_ready{instance="drained"}
        values: 1 0x5
      - series: tidings_draining{instance="drained"}
        values: 0 1x5
      - series: tidings_ready{instance="healthy"}
        values: 1x6
      - series: tidings_draining{instance="healthy"}
        values: 0x6
    alert_rule_test:
      - eval_time: 2m
        alertname: TidingsNotReady
        exp_alerts: []
      - eval_time: 3m
        alertname: TidingsNotReady
        exp_alerts:
          - exp_labels: {instance: broken, severity: critical}
            exp_annotations:
              summary: A node runs but cannot do its job.
              runbook: docs/runbook.md#tidingsnotready

  - name: a drain that nobody ends
    interval: 1m
    input_series:
      - series: tidings_draining{instance="forgotten"}
        values: 1x30
      - series: tidings_draining{instance="restarted"}
        values: 1x20 0x10
    alert_rule_test:
      - eval_time: 29m
        alertname: TidingsStuckDraining
        exp_alerts: []
      - eval_time: 30m
        alertname: TidingsStuckDraining
        exp_alerts:
          - exp_labels: {instance: forgotten, severity: warning}
            exp_annotations:
              summary: A node was drained and left so.
              runbook: docs/runbook.md#tidingsstuckdraining

  - name: lasting failures, not a failover or the clients' own mistakes
    interval: 1m
    input_series:
      - series: tidings_errors_total{instance="sockets", code="unavailable"}
        values: 0+12x10
      - series: tidings_api_calls_total{instance="api", code="unavailable"}
        values: 0+12x10
      - series: tidings_errors_total{instance="failover", code="unavailable"}
        values: 0 0 5000x8
      - series: tidings_errors_total{instance="rare", code="unavailable"}
        values: 0+3x10
      - series: tidings_errors_total{instance="mistakes", code="forbidden"}
        values: 0+600x10
    alert_rule_test:
      - eval_time: 5m
        alertname: TidingsRequestsFailing
        exp_alerts: []
      - eval_time: 7m
        alertname: TidingsRequestsFailing
        exp_alerts:
          - exp_labels: {instance: sockets, code: unavailable, severity: critical}
            exp_annotations: &requestsFailing
              summary: Requests are answered with unavailable.
              runbook: docs/runbook.md#tidingsrequestsfailing
          - exp_labels: {instance: api, code: unavailable, severity: critical}
            exp_annotations: *requestsFailing

  - name: 2% of requests slow or a lasting lag, not 0.5% or a spike
    interval: 1m
    input_series:
      - series: tidings_request_seconds_bucket{instance="slow", le="0.5"}
        values: 0+980x15
      - series: tidings_request_seconds_bucket{instance="slow", le="1"}
        values: 0+980x15
      - series: tidings_request_seconds_bucket{instance="slow", le="2"}
        values: 0+1000x15
      - series: tidings_request_seconds_bucket{instance="slow", le="+Inf"}
        values: 0+1000x15
      - series: tidings_request_seconds_bucket{instance="fast", le="0.5"}
        values: 0+995x15
      - series: tidings_request_seconds_bucket{instance="fast", le="1"}
        values: 0+995x15
      - series: tidings_request_seconds_bucket{instance="fast", le="2"}
        values: 0+1000x15
      - series: tidings_request_seconds_bucket{instance="fast", le="+Inf"}
        values: 0+1000x15
      - series: tidings_lag_seconds{instance="lagging"}
        values: 2x15
      - series: tidings_lag_seconds{instance="spike"}
        values: 0x10 5 5 0x3
    alert_rule_test:
      - eval_time: 9m
        alertname: TidingsSlow
        exp_alerts: []
      - eval_time: 12m
        alertname: TidingsSlow
        exp_alerts:
          - exp_labels: {instance: slow, severity: warning}
            exp_annotations: &slow
              summary: Messages take over a second.
              runbook: docs/runbook.md#tidingsslow
          - exp_labels: {instance: lagging, severity: warning}
            exp_annotations: *slow

  - name: a disk with 9% free, not 11%
    interval: 1m
    input_series:
      - series: tidings_disk_free_bytes{instance="low"}
        values: 9x5
      - series: tidings_disk_bytes{instance="low"}
        values: 100x5
      - series: tidings_disk_free_bytes{instance="enough"}
        values: 11x5
      - series: tidings_disk_bytes{instance="enough"}
        values: 100x5
    alert_rule_test:
      - eval_time: 4m
        alertname: TidingsDiskLow
        exp_alerts: []
      - eval_time: 5m
        alertname: TidingsDiskLow
        exp_alerts:
          - exp_labels: {instance: low, severity: warning}
            exp_annotations:
              summary: The data folder's disk is over 90% full.
              runbook: docs/runbook.md#tidingsdisklow

  - name: damage, at once
    interval: 1m
    input_series:
      - series: tidings_storage_errors{instance="damaged"}
        values: 0 1
    alert_rule_test:
      - eval_time: 0m
        alertname: TidingsDataDamaged
        exp_alerts: []
      - eval_time: 1m
        alertname: TidingsDataDamaged
        exp_alerts:
          - exp_labels: {instance: damaged, severity: critical}
            exp_annotations:
              summary: Stored data is damaged.
              runbook: docs/runbook.md#tidingsdatadamaged

  - name: 91% of either limit, not 89%
    interval: 1m
    input_series:
      - series: tidings_connections{instance="connections"}
        values: 91x5
      - series: tidings_max_connections{instance="connections"}
        values: 100x5
      - series: tidings_open_files{instance="files"}
        values: 91x5
      - series: tidings_max_open_files{instance="files"}
        values: 100x5
      - series: tidings_connections{instance="roomy"}
        values: 89x5
      - series: tidings_max_connections{instance="roomy"}
        values: 100x5
      - series: tidings_open_files{instance="roomy"}
        values: 89x5
      - series: tidings_max_open_files{instance="roomy"}
        values: 100x5
    alert_rule_test:
      - eval_time: 4m
        alertname: TidingsNearlyFull
        exp_alerts: []
      - eval_time: 5m
        alertname: TidingsNearlyFull
        exp_alerts:
          - exp_labels: {instance: connections, severity: warning}
            exp_annotations: &nearlyFull
              summary: A node uses over 90% of its connections or file descriptors.
              runbook: docs/runbook.md#tidingsnearlyfull
          - exp_labels: {instance: files, severity: warning}
            exp_annotations: *nearlyFull

  - name: a lasting flood, not everyday throttling or a restart's closes
    interval: 1m
    input_series:
      - series: tidings_throttled_total{instance="throttled", action="send"}
        values: 0+3600x15
      - series: tidings_throttled_total{instance="throttled", action="read"}
        values: 0+3600x15
      - series: tidings_closes_total{instance="closed", code="4003"}
        values: 0+12x15
      - series: tidings_throttled_total{instance="everyday", action="send"}
        values: 0+3600x15
      - series: tidings_closes_total{instance="everyday", code="1012"}
        values: 0+600x15
    alert_rule_test:
      - eval_time: 10m
        alertname: TidingsFlooded
        exp_alerts: []
      - eval_time: 12m
        alertname: TidingsFlooded
        exp_alerts:
          - exp_labels: {instance: throttled, severity: warning}
            exp_annotations: &flooded
              summary: Clients keep sending far more than their quotas allow.
              runbook: docs/runbook.md#tidingsflooded
          - exp_labels: {instance: closed, severity: warning}
            exp_annotations: *flooded

  - name: an endpoint that is down or behind, not one that mostly works
    interval: 1m
    input_series:
      - series: tidings_webhook_backlog{instance="seldom-tried"}
        values: 1x20
      - series: tidings_webhook_failures_total{instance="seldom-tried"}
        values: 0 1x4 2x4 3x4 4x4
      - series: tidings_webhook_sent_total{instance="seldom-tried"}
        values: 0x20
      - series: tidings_webhook_backlog{instance="behind"}
        values: 20000x20
      - series: tidings_webhook_failures_total{instance="behind"}
        values: 0x20
      - series: tidings_webhook_sent_total{instance="behind"}
        values: 0+600x20
      - series: tidings_webhook_backlog{instance="mostly-works"}
        values: 5x20
      - series: tidings_webhook_failures_total{instance="mostly-works"}
        values: 0+6x20
      - series: tidings_webhook_sent_total{instance="mostly-works"}
        values: 0+600x20
    alert_rule_test:
      - eval_time: 9m
        alertname: TidingsWebhooksStuck
        exp_alerts: []
      - eval_time: 14m
        alertname: TidingsWebhooksStuck
        exp_alerts:
          - exp_labels: {instance: seldom-tried, severity: warning}
            exp_annotations: &webhooksStuck
              summary: The webhook endpoint fails, or does not keep up.
              runbook: docs/runbook.md#tidingswebhooksstuck
          - exp_labels: {instance: behind, severity: warning}
            exp_annotations: *webhooksStuck

  - name: a new drop, not an old one
    interval: 1m
    input_series:
      - series: tidings_webhook_dropped_total{instance="dropping"}
        values: 0 0 1x20
      - series: tidings_webhook_dropped_total{instance="long-ago"}
        values: 7x22
    alert_rule_test:
      - eval_time: 1m
        alertname: TidingsWebhooksDropped
        exp_alerts: []
      - eval_time: 20m
        alertname: TidingsWebhooksDropped
        exp_alerts: []
      - eval_time: 2m
        alertname: TidingsWebhooksDropped
        exp_alerts:
          - exp_labels: {instance: dropping, severity: critical}
            exp_annotations:
              summary: Webhooks were given up for good.
              runbook: docs/runbook.md#tidingswebhooksdropped

  - name: one push service that fails or refuses, or a long backlog, but not a few bad tokens
    interval: 1m
    input_series:
      - series: tidings_push_total{instance="a", service="down", outcome="failed"}
        values: 0+6x20
      - series: tidings_push_total{instance="a", service="down", outcome="sent"}
        values: 0x20
      - series: tidings_push_total{instance="a", service="refusing", outcome="refused"}
        values: 0+60x20
      - series: tidings_push_total{instance="a", service="refusing", outcome="sent"}
        values: 0+6x20
      - series: tidings_push_total{instance="a", service="working", outcome="refused"}
        values: 0+6x20
      - series: tidings_push_total{instance="a", service="working", outcome="sent"}
        values: 0+6000x20
      - series: tidings_push_backlog{instance="behind"}
        values: 600000x20
    alert_rule_test:
      - eval_time: 9m
        alertname: TidingsPushFailing
        exp_alerts: []
      - eval_time: 12m
        alertname: TidingsPushFailing
        exp_alerts:
          - exp_labels: {instance: a, service: down, severity: warning}
            exp_annotations: &pushFailing
              summary: A push service fails, or does not keep up.
              runbook: docs/runbook.md#tidingspushfailing
          - exp_labels: {instance: a, service: refusing, severity: warning}
            exp_annotations: *pushFailing
          - exp_labels: {instance: behind, severity: warning}
            exp_annotations: *pushFailing

  - name: a search index that stays incomplete, not one that is soon built
    interval: 1m
    input_series:
      - series: tidings_search_incomplete_shards{instance="stuck"}
        values: 2x40
      - series: tidings_search_incomplete_shards{instance="built"}
        values: 2x20 0x19
    alert_rule_test:
      - eval_time: 20m
        alertname: TidingsSearchIncomplete
        exp_alerts: []
      - eval_time: 35m
        alertname: TidingsSearchIncomplete
        exp_alerts:
          - exp_labels: {instance: stuck, severity: warning}
            exp_annotations:
              summary: Searches have been missing messages for 30 minutes.
              runbook: docs/runbook.md#tidingssearchincomplete

  - name: a consumer that is behind in any lane, not one that waits on purpose
    interval: 1m
    input_series:
      - series: tidings_consumer_lag_seconds{instance="a", consumer="webhooks", lane="0"}
        values: 0x20
      - series: tidings_consumer_lag_seconds{instance="a", consumer="webhooks", lane="1"}
        values: 0+60x20
      - series: tidings_consumer_delay_seconds{instance="a", consumer="webhooks"}
        values: 0x20
      - series: tidings_consumer_lag_seconds{instance="a", consumer="undelivered", lane="0"}
        values: 3601x20
      - series: tidings_consumer_delay_seconds{instance="a", consumer="undelivered"}
        values: 3601x20
    alert_rule_test:
      - eval_time: 10m
        alertname: TidingsConsumerBehind
        exp_alerts: []
      - eval_time: 12m
        alertname: TidingsConsumerBehind
        exp_alerts:
          - exp_labels: {instance: a, consumer: webhooks, severity: warning}
            exp_annotations:
              summary: A consumer of the change log is over 5 minutes behind.
              runbook: docs/runbook.md#tidingsconsumerbehind

  - name: changes that a consumer has just missed, not ones from long ago
    interval: 1m
    input_series:
      - series: tidings_consumer_missed_total{instance="a", consumer="webhooks"}
        values: 0 0 5x20
    alert_rule_test:
      - eval_time: 20m
        alertname: TidingsConsumerMissedChanges
        exp_alerts: []
      - eval_time: 2m
        alertname: TidingsConsumerMissedChanges
        exp_alerts:
          - exp_labels: {instance: a, consumer: webhooks, severity: warning}
            exp_annotations:
              summary: Changes were gone before a consumer read them.
              runbook: docs/runbook.md#tidingsconsumermissedchanges

  - name: a hook that fails, not one that rejects
    interval: 1m
    input_series:
      - series: tidings_before_send_calls_total{instance="failing", outcome="failure"}
        values: 0+12x10
      - series: tidings_before_send_calls_total{instance="failing", outcome="allow"}
        values: 0+88x10
      - series: tidings_before_send_calls_total{instance="strict", outcome="failure"}
        values: 0+8x10
      - series: tidings_before_send_calls_total{instance="strict", outcome="reject"}
        values: 0+92x10
    alert_rule_test:
      - eval_time: 5m
        alertname: TidingsBeforeSendFailing
        exp_alerts: []
      - eval_time: 7m
        alertname: TidingsBeforeSendFailing
        exp_alerts:
          - exp_labels: {instance: failing, severity: critical}
            exp_annotations:
              summary: Over 10% of the calls to the before-send hook fail.
              runbook: docs/runbook.md#tidingsbeforesendfailing

  - name: fetches that keep failing, not a short outage
    interval: 1m
    input_series:
      - series: tidings_jwks_failures_total{instance="failing"}
        values: 0+2x20
      - series: tidings_jwks_failures_total{instance="recovered"}
        values: 0+2x10 20x10
    alert_rule_test:
      - eval_time: 15m
        alertname: TidingsJwksFailing
        exp_alerts: []
      - eval_time: 17m
        alertname: TidingsJwksFailing
        exp_alerts:
          - exp_labels: {instance: failing, severity: warning}
            exp_annotations:
              summary: The login provider's keys cannot be fetched.
              runbook: docs/runbook.md#tidingsjwksfailing

  - name: keys that stay unusable, not a change under way
    interval: 1m
    input_series:
      - series: tidings_keys_unusable{instance="broken"}
        values: 1x15
      - series: tidings_keys_unusable{instance="renewing"}
        values: 0x13 1 1
    alert_rule_test:
      - eval_time: 14m
        alertname: TidingsKeysUnusable
        exp_alerts: []
      - eval_time: 15m
        alertname: TidingsKeysUnusable
        exp_alerts:
          - exp_labels: {instance: broken, severity: warning}
            exp_annotations:
              summary: Changed keys cannot be loaded.
              runbook: docs/runbook.md#tidingskeysunusable

  - name: files that stay unusable, not a renewal under way
    interval: 1m
    input_series:
      - series: tidings_tls_files_unusable{instance="broken"}
        values: 1x15
      - series: tidings_tls_files_unusable{instance="renewing"}
        values: 0x13 1 1
    alert_rule_test:
      - eval_time: 14m
        alertname: TidingsCertificateUnusable
        exp_alerts: []
      - eval_time: 15m
        alertname: TidingsCertificateUnusable
        exp_alerts:
          - exp_labels: {instance: broken, severity: warning}
            exp_annotations:
              summary: A renewed certificate cannot be loaded.
              runbook: docs/runbook.md#tidingscertificateunusable

  - name: a certificate in its last 14 days or its last quarter, not one that is renewed or short-lived
    interval: 1m
    input_series:
      # Of 90 days, 14 are left after 10 minutes.
      - series: tidings_certificate_expiry_timestamp_seconds{instance="late", setting="tls_cert"}
        values: 1210200x30
      - series: tidings_certificate_lifetime_seconds{instance="late", setting="tls_cert"}
        values: 7776000x30
      - series: tidings_certificate_expiry_timestamp_seconds{instance="renewed", setting="tls_cert"}
        values: 1210200x12 8986200x17
      - series: tidings_certificate_lifetime_seconds{instance="renewed", setting="tls_cert"}
        values: 7776000x30
      # Of one day, eight hours are left, and six after 10 minutes.
      - series: tidings_certificate_expiry_timestamp_seconds{instance="short", setting="nats_cert"}
        values: 28800x30
      - series: tidings_certificate_lifetime_seconds{instance="short", setting="nats_cert"}
        values: 86400x30
      - series: tidings_certificate_expiry_timestamp_seconds{instance="short-late", setting="nats_cert"}
        values: 22200x30
      - series: tidings_certificate_lifetime_seconds{instance="short-late", setting="nats_cert"}
        values: 86400x30
    alert_rule_test:
      - eval_time: 15m
        alertname: TidingsCertificateExpiring
        exp_alerts: []
      - eval_time: 17m
        alertname: TidingsCertificateExpiring
        exp_alerts:
          - exp_labels: {instance: late, setting: tls_cert, severity: warning}
            exp_annotations:
              summary: A certificate should have been renewed by now.
              runbook: docs/runbook.md#tidingscertificateexpiring
          - exp_labels: {instance: short-late, setting: nats_cert, severity: warning}
            exp_annotations:
              summary: A certificate should have been renewed by now.
              runbook: docs/runbook.md#tidingscertificateexpiring
      - eval_time: 17m
        alertname: TidingsCertificateAboutToExpire
        exp_alerts: []

  - name: a certificate in its last day or past it, not an authority
    interval: 1m
    input_series:
      - series: tidings_certificate_expiry_timestamp_seconds{instance="last-day", setting="tls_cert"}
        values: 87000x30
      - series: tidings_certificate_lifetime_seconds{instance="last-day", setting="tls_cert"}
        values: 7776000x30
      - series: tidings_certificate_expiry_timestamp_seconds{instance="expired", setting="scylla_cert"}
        values: 0x30
      - series: tidings_certificate_lifetime_seconds{instance="expired", setting="scylla_cert"}
        values: 7776000x30
      - series: tidings_certificate_expiry_timestamp_seconds{instance="expired", setting="backend_ca"}
        values: 0x30
      - series: tidings_certificate_lifetime_seconds{instance="expired", setting="backend_ca"}
        values: 7776000x30
    alert_rule_test:
      - eval_time: 10m
        alertname: TidingsCertificateAboutToExpire
        exp_alerts:
          - exp_labels: {instance: expired, setting: scylla_cert, severity: critical}
            exp_annotations:
              summary: A certificate expires within a day, or has expired.
              runbook: docs/runbook.md#tidingscertificateabouttoexpire
      - eval_time: 12m
        alertname: TidingsCertificateAboutToExpire
        exp_alerts:
          - exp_labels: {instance: expired, setting: scylla_cert, severity: critical}
            exp_annotations:
              summary: A certificate expires within a day, or has expired.
              runbook: docs/runbook.md#tidingscertificateabouttoexpire
          - exp_labels: {instance: last-day, setting: tls_cert, severity: critical}
            exp_annotations:
              summary: A certificate expires within a day, or has expired.
              runbook: docs/runbook.md#tidingscertificateabouttoexpire

  - name: a file storage that stays unusable or keeps failing, not one failure
    interval: 1m
    input_series:
      - series: tidings_file_storage_usable{instance="unusable"}
        values: 1 0x9
      - series: tidings_file_storage_failures_total{instance="failing"}
        values: 0+3x10
      - series: tidings_file_storage_failures_total{instance="once"}
        values: 0 1x9
    alert_rule_test:
      - eval_time: 5m
        alertname: TidingsFilesFailing
        exp_alerts: []
      - eval_time: 7m
        alertname: TidingsFilesFailing
        exp_alerts:
          - exp_labels: {instance: failing, severity: warning}
            exp_annotations:
              summary: Files cannot be stored, served or removed.
              runbook: docs/runbook.md#tidingsfilesfailing
          - exp_labels: {instance: unusable, severity: warning}
            exp_annotations:
              summary: Files cannot be stored, served or removed.
              runbook: docs/runbook.md#tidingsfilesfailing
