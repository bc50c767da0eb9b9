# yaml-language-server: $schema=../../api/v1alpha1/migration.schema.json
#
# The kubebuilder tutorial's CronJob: a cron line becomes five fields, of which an absent one means *.
apiVersion: crdshift.dev/v1alpha1
kind: Migration
metadata:
  name: structured-schedule
spec:
  group: batch.tutorial.kubebuilder.io
  kind: CronJob
  from: v1
  to: v2
  steps:
  - at: spec.schedule
    steps:
    - require:
        rule: self.split(" ").size() == 5
        message: needs five fields, with one space between them
    - set:
        .: |
          cel.bind(parts, self.split(" "),
            ["minute", "hour", "dayOfMonth", "month", "dayOfWeek"]
              .transformMapEntry(i, name, parts[i] != "*", {name: parts[i]}))
    - only: backward
      set:
        .: |
          ["minute", "hour", "dayOfMonth", "month", "dayOfWeek"]
            .map(name, self[?name].orValue("*")).join(" ")
