# Where a rule has both a window and `for`, `for` is longer, so that a single burst fires no alert.
groups:
  - name: tidings
    rules:
      - alert: TidingsDown
        expr: up{job="tidings"} == 0 or absent(up{job="tidings"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Prometheus cannot reach a node.
          runbook: docs/runbook.md#tidingsdown

      - alert: TidingsRestarting
        # TidingsDown misses a node that its supervisor restarts at once.
        expr: resets(tidings_cpu_seconds_total[30m]) >= 3
        labels: {severity: warning}
        annotations:
          summary: A node keeps restarting.
          runbook: docs/runbook.md#tidingsrestarting

      - alert: TidingsNotReady
        expr: tidings_ready == 0 unless tidings_draining == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: A node runs but cannot do its job.
          runbook: docs/runbook.md#tidingsnotready

      - alert: TidingsStuckDraining
        expr: tidings_draining == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: A node was drained and left so.
          runbook: docs/runbook.md#tidingsstuckdraining

      - alert: TidingsRequestsFailing
        expr: |
          rate(tidings_errors_total{code="unavailable"}[2m]) > 0.1
          or rate(tidings_api_calls_total{code="unavailable"}[2m]) > 0.1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Requests are answered with unavailable.
          runbook: docs/runbook.md#tidingsrequestsfailing

      - alert: TidingsSlow
        expr: |
          histogram_quantile(0.99, rate(tidings_request_seconds_bucket[2m])) > 1
          or tidings_lag_seconds > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Messages take over a second.
          runbook: docs/runbook.md#tidingsslow

      - alert: TidingsDataDamaged
        expr: tidings_storage_errors > 0
        labels: {severity: critical}
        annotations:
          summary: Stored data is damaged.
          runbook: docs/runbook.md#tidingsdatadamaged

      - alert: TidingsDiskLow
        expr: tidings_disk_free_bytes / tidings_disk_bytes < 0.1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The data folder's disk is over 90% full.
          runbook: docs/runbook.md#tidingsdisklow

      - alert: TidingsFilesFailing
        expr: tidings_file_storage_usable == 0 or rate(tidings_file_storage_failures_total[2m]) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Files cannot be stored, served or removed.
          runbook: docs/runbook.md#tidingsfilesfailing

      - alert: TidingsNearlyFull
        expr: |
          tidings_connections / tidings_max_connections > 0.9
          or tidings_open_files / tidings_max_open_files > 0.9
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A node uses over 90% of its connections or file descriptors.
          runbook: docs/runbook.md#tidingsnearlyfull

      - alert: TidingsFlooded
        # 4003 is the flood guard's close code. It also covers unmetered frames, such as pings.
        expr: |
          sum without (action) (rate(tidings_throttled_total[2m])) > 100
          or sum without (code) (rate(tidings_closes_total{code="4003"}[2m])) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Clients keep sending far more than their quotas allow.
          runbook: docs/runbook.md#tidingsflooded

      - alert: TidingsWebhooksStuck
        # The window must span the 5 minutes between a webhook's attempts.
        expr: |
          tidings_webhook_backlog > 0
            and rate(tidings_webhook_failures_total[6m]) > rate(tidings_webhook_sent_total[6m])
          or tidings_webhook_backlog > 10000
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The webhook endpoint fails, or does not keep up.
          runbook: docs/runbook.md#tidingswebhooksstuck

      - alert: TidingsWebhooksDropped
        expr: increase(tidings_webhook_dropped_total[15m]) > 0
        labels: {severity: critical}
        annotations:
          summary: Webhooks were given up for good.
          runbook: docs/runbook.md#tidingswebhooksdropped

      - alert: TidingsPushFailing
        # The window must span the 5 minutes between a notification's attempts.
        expr: |
          sum without (outcome) (rate(tidings_push_total{outcome=~"failed|refused"}[6m]))
            > sum without (outcome) (rate(tidings_push_total{outcome=~"sent|gone"}[6m]))
          or tidings_push_backlog > 500000
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A push service fails, or does not keep up.
          runbook: docs/runbook.md#tidingspushfailing

      - alert: TidingsSearchIncomplete
        expr: tidings_search_incomplete_shards > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Searches have been missing messages for 30 minutes.
          runbook: docs/runbook.md#tidingssearchincomplete

      - alert: TidingsConsumerBehind
        expr: max without (lane) (tidings_consumer_lag_seconds) - tidings_consumer_delay_seconds > 300
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A consumer of the change log is over 5 minutes behind.
          runbook: docs/runbook.md#tidingsconsumerbehind

      - alert: TidingsConsumerMissedChanges
        expr: increase(tidings_consumer_missed_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: Changes were gone before a consumer read them.
          runbook: docs/runbook.md#tidingsconsumermissedchanges

      - alert: TidingsBeforeSendFailing
        expr: |
          sum without (outcome) (rate(tidings_before_send_calls_total{outcome="failure"}[2m]))
          / sum without (outcome) (rate(tidings_before_send_calls_total[2m])) > 0.1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Over 10% of the calls to the before-send hook fail.
          runbook: docs/runbook.md#tidingsbeforesendfailing

      - alert: TidingsJwksFailing
        expr: rate(tidings_jwks_failures_total[2m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The login provider's keys cannot be fetched.
          runbook: docs/runbook.md#tidingsjwksfailing

      - alert: TidingsKeysUnusable
        expr: tidings_keys_unusable == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Changed keys cannot be loaded.
          runbook: docs/runbook.md#tidingskeysunusable

      - alert: TidingsCertificateUnusable
        expr: tidings_tls_files_unusable == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A renewed certificate cannot be loaded.
          runbook: docs/runbook.md#tidingscertificateunusable

      - alert: TidingsCertificateExpiring
        # Tools renew when a third of the lifetime is left, so a short-lived certificate gets a quarter.
        expr: |
          tidings_certificate_expiry_timestamp_seconds - time()
          < clamp_max(tidings_certificate_lifetime_seconds / 4, 14 * 86400)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A certificate should have been renewed by now.
          runbook: docs/runbook.md#tidingscertificateexpiring

      - alert: TidingsCertificateAboutToExpire
        # Authorities are left out, because they are trusted whatever their dates.
        expr: |
          tidings_certificate_expiry_timestamp_seconds{setting=~".+_cert"} - time()
          < clamp_max(tidings_certificate_lifetime_seconds / 10, 86400)
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: A certificate expires within a day, or has expired.
          runbook: docs/runbook.md#tidingscertificateabouttoexpire
