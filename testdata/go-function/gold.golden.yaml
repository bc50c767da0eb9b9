apiVersion: example.com/v2
kind: Widget
metadata:
  name: a
spec:
  tier: GOLD
