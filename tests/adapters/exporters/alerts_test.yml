rule_files: [alerts.yml]
evaluation_interval: 5m
tests:
  - name: an alarm fires while it lasts, and is critical only when large
    interval: 5m
    input_series:
      - { series: 'mlw_drift_alarm{monitor="a"}', values: 0 1 1 0 }
      - { series: 'mlw_drift_effect_size{monitor="a"}', values: 0.5 0.1 0.4 0.4 }
    alert_rule_test:
      - { eval_time: 0m, alertname: DataDrift }
      - { eval_time: 0m, alertname: LargeDataDrift }
      - eval_time: 5m
        alertname: DataDrift
        exp_alerts:
          - exp_labels: { monitor: a, severity: warning }
            exp_annotations: { summary: The data of a has drifted from its reference. }
      - { eval_time: 5m, alertname: LargeDataDrift }
      - eval_time: 10m
        alertname: LargeDataDrift
        exp_alerts:
          - exp_labels: { monitor: a, severity: critical }
            exp_annotations: { summary: Roughly 40% of the rows of a have changed. }
      - { eval_time: 15m, alertname: DataDrift }

  - name: an alarm between two scrapes is not missed
    interval: 5m
    input_series:
      - { series: 'mlw_drift_alarm{monitor="a"}', values: 0x8 }
      - { series: 'mlw_drift_alarms_total{monitor="a"}', values: 0 0 1x6 }
    alert_rule_test:
      - eval_time: 10m
        alertname: DataDrift
        exp_alerts:
          - exp_labels: { monitor: a, severity: warning }
            exp_annotations: { summary: The data of a has drifted from its reference. }
      - { eval_time: 30m, alertname: DataDrift }

  - name: a monitor that stops testing is noticed
    interval: 5m
    input_series:
      - { series: 'mlw_drift_last_test_timestamp_seconds{monitor="a"}', values: 0x400 }
      - { series: 'mlw_drift_last_test_timestamp_seconds{monitor="b"}', values: 0+300x400 }
    alert_rule_test:
      - { eval_time: 25h, alertname: DriftMonitorStale }
      - eval_time: 27h
        alertname: DriftMonitorStale
        exp_alerts:
          - exp_labels: { monitor: a, severity: warning }
            exp_annotations: { summary: a has not been tested for 1d 3h 0m 0s. }

  - name: a monitor that vanishes is noticed, while another runs on
    interval: 5m
    input_series:
      - { series: 'mlw_drift_tests_total{monitor="a"}', values: 1 2 3 stale }
      - { series: 'mlw_drift_tests_total{monitor="b"}', values: 1+1x20 }
    alert_rule_test:
      - { eval_time: 20m, alertname: DriftMonitorMissing }
      - eval_time: 1h
        alertname: DriftMonitorMissing
        exp_alerts:
          - exp_labels: { monitor: a, severity: warning }
            exp_annotations: { summary: The drift metrics of a are no longer scraped. }

  - name: skipped windows are reported
    interval: 5m
    input_series:
      - { series: 'mlw_drift_skipped_total{monitor="a"}', values: 2 2 2 3 }
    alert_rule_test:
      - { eval_time: 10m, alertname: DriftWindowsSkipped }
      - eval_time: 15m
        alertname: DriftWindowsSkipped
        exp_alerts:
          - exp_labels: { monitor: a, severity: info }
            exp_annotations: { summary: "Windows of a could not be tested, for want of rows or groups." }

  - name: harm to the model is critical
    interval: 5m
    input_series:
      - { series: 'mlw_drift_model_harmful{monitor="a"}', values: 0 0 1 }
    alert_rule_test:
      - { eval_time: 5m, alertname: ModelHarmed }
      - eval_time: 10m
        alertname: ModelHarmed
        exp_alerts:
          - exp_labels: { monitor: a, severity: critical }
            exp_annotations: { summary: The model behind a does worse than its tolerance allows. }

  - name: an outage is critical
    interval: 5m
    input_series:
      - { series: 'mlw_drift_outages{monitor="a"}', values: 0 0 2 }
    alert_rule_test:
      - { eval_time: 5m, alertname: DataOutage }
      - eval_time: 10m
        alertname: DataOutage
        exp_alerts:
          - exp_labels: { monitor: a, severity: critical }
            exp_annotations: { summary: "The rows of a are missing, stale or too few, or its columns have changed." }
