apiVersion: example.com/v1
kind: Widget
metadata:
  name: a
spec:
  tier: gold
  legacy: true
