apiVersion: monitoring.coreos.com/v1alpha1
kind: AlertmanagerConfig
metadata:
  name: alerts
  namespace: shop
spec:
  muteTimeIntervals:
  - name: weekend
    timeIntervals: [{weekdays: [saturday, sunday]}]
  route:
    receiver: pager
    matchers: [{name: team, value: shop}]
    routes:
    - matchers: [{name: service, value: cart|checkout, regex: true}]
      routes:
      - matchers: [{name: severity, value: info, matchType: "!=", regex: false}]
  receivers:
  - name: pager
    pagerdutyConfigs:
    - routingKey: {name: pager, key: routing-key, optional: true}
