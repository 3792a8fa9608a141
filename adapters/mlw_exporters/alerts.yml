groups:
  - name: mlw-drift
    rules:
      # No "for" clause: each test has already been held to its level and to min_effect.
      # The counter catches an alarm that came and went between two scrapes. Only a rise counts, since increase()
      # would take a new job's lower count for new alarms. Nor do the old alarms in a process's first timeline count.
      - alert: DataDrift
        expr: >-
          mlw_drift_alarm == 1
          or mlw_drift_alarms_total > min_over_time(mlw_drift_alarms_total[15m])
          unless (min_over_time(mlw_drift_tests_total[15m]) == 0 unless mlw_drift_last_alarm_timestamp_seconds)
        labels:
          severity: warning
        annotations:
          summary: "The data of {{ $labels.monitor }} has drifted from its reference."

      - alert: LargeDataDrift
        expr: mlw_drift_effect_size >= 0.25 and mlw_drift_alarm == 1
        labels:
          severity: critical
        annotations:
          summary: "Roughly {{ $value | humanizePercentage }} of the rows of {{ $labels.monitor }} have changed."

      - alert: ModelHarmed
        expr: mlw_drift_model_harmful == 1
        labels:
          severity: critical
        annotations:
          summary: "The model behind {{ $labels.monitor }} does worse than its tolerance allows."

      - alert: DataOutage
        expr: mlw_drift_outages > 0
        labels:
          severity: critical
        annotations:
          summary: "The rows of {{ $labels.monitor }} are missing, stale or too few, or its columns have changed."

      # A monitor that has stopped looks like one that sees no drift. This limit suits a daily test.
      - alert: DriftMonitorStale
        expr: time() - mlw_drift_last_test_timestamp_seconds > 26 * 3600
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.monitor }} has not been tested for {{ $value | humanizeDuration }}."

      - alert: DriftMonitorMissing
        expr: max by (monitor) (present_over_time(mlw_drift_tests_total[1d])) unless on (monitor) mlw_drift_tests_total
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "The drift metrics of {{ $labels.monitor }} are no longer scraped."

      - alert: DriftWindowsSkipped
        expr: mlw_drift_last_window_skipped == 1 or mlw_drift_skipped_total > min_over_time(mlw_drift_skipped_total[1d])
        labels:
          severity: info
        annotations:
          summary: "Windows of {{ $labels.monitor }} could not be tested, for want of rows or groups."
