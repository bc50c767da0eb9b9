apiVersion: monitoring.coreos.com/v1beta1
kind: AlertmanagerConfig
metadata:
  name: alerts
  namespace: shop
spec:
  timeIntervals:
  - name: weekend
    timeIntervals:
    - weekdays:
      - saturday
      - sunday
  route:
    receiver: pager
    matchers:
    - name: team
      value: shop
      matchType: =
    routes:
    - matchers:
      - name: service
        value: cart|checkout
        matchType: =~
      routes:
      - matchers:
        - name: severity
          value: info
          matchType: '!='
  receivers:
  - name: pager
    pagerdutyConfigs:
    - routingKey:
        name: pager
        key: routing-key
