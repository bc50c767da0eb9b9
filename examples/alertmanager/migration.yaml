# yaml-language-server: $schema=../../api/v1alpha1/migration.schema.json
#
# The Prometheus operator's AlertmanagerConfig, from v1alpha1 to v1beta1.
apiVersion: crdshift.dev/v1alpha1
kind: Migration
metadata:
  name: alertmanager-config-v1beta1
spec:
  group: monitoring.coreos.com
  kind: AlertmanagerConfig
  from: v1alpha1
  to: v1beta1
  blocks:
    # v1alpha1 has matchType too, so the way back needs no step.
    matcher:
    - when: "!has(self.matchType)"
      set:
        matchType: 'self.?regex.orValue(false) ? "=~" : "="'
    - remove: regex
    # Routes nest to any depth, so this block uses itself.
    route:
    - {at: "matchers[*]", use: matcher}
    - {at: "routes[*]", use: route}
    secret:
    - require:
        rule: self.?name.orValue("") != "" && self.key != ""
        message: a reference to a Secret needs a name and a key
    - remove: optional
  steps:
  - move: {from: spec.muteTimeIntervals, to: spec.timeIntervals}
  - {at: spec.route, use: route}
  - {at: "spec.inhibitRules[*].sourceMatch[*]", use: matcher}
  - {at: "spec.inhibitRules[*].targetMatch[*]", use: matcher}
  - at: spec.receivers[*]
    steps:
    - remove: opsgenieConfigs[*].updateAlerts
    - at: opsgenieConfigs[*].responders[*]
      require:
        rule: self.type in ["team", "teams", "user", "escalation", "schedule"]
        message: a responder's type is team, teams, user, escalation or schedule
    - {at: "discordConfigs[*].httpConfig.bearerTokenSecret", use: secret}
    - {at: "emailConfigs[*].authPassword", use: secret}
    - {at: "emailConfigs[*].authSecret", use: secret}
    - {at: "msteamsConfigs[*].httpConfig.bearerTokenSecret", use: secret}
    - {at: "opsgenieConfigs[*].apiKey", use: secret}
    - {at: "opsgenieConfigs[*].httpConfig.bearerTokenSecret", use: secret}
    - {at: "pagerdutyConfigs[*].routingKey", use: secret}
    - {at: "pagerdutyConfigs[*].serviceKey", use: secret}
    - {at: "pagerdutyConfigs[*].httpConfig.bearerTokenSecret", use: secret}
    - {at: "pushoverConfigs[*].token", use: secret}
    - {at: "pushoverConfigs[*].userKey", use: secret}
    - {at: "pushoverConfigs[*].httpConfig.bearerTokenSecret", use: secret}
    - {at: "slackConfigs[*].apiURL", use: secret}
    - {at: "slackConfigs[*].httpConfig.bearerTokenSecret", use: secret}
    - {at: "snsConfigs[*].httpConfig.bearerTokenSecret", use: secret}
    - {at: "telegramConfigs[*].botToken", use: secret}
    - {at: "telegramConfigs[*].httpConfig.bearerTokenSecret", use: secret}
    - {at: "victoropsConfigs[*].apiKey", use: secret}
    - {at: "victoropsConfigs[*].httpConfig.bearerTokenSecret", use: secret}
    - {at: "webexConfigs[*].httpConfig.bearerTokenSecret", use: secret}
    - {at: "webhookConfigs[*].urlSecret", use: secret}
    - {at: "webhookConfigs[*].httpConfig.bearerTokenSecret", use: secret}
    - {at: "wechatConfigs[*].apiSecret", use: secret}
    - {at: "wechatConfigs[*].httpConfig.bearerTokenSecret", use: secret}
