vars:
  # 111122223333 is a placeholder. Until you list your own accounts, no real finding starts a run.
  accounts: ["111122223333"]
  ticketsUrl: https://tickets.example.com/api/tickets
  snapshotsUrl: https://forensics.example.com/api/snapshots
  # Addresses and principals whose unusual activity is expected. The triage agent's prompt includes this list.
  trustedEntities:
    - 192.0.2.7 # the vulnerability scanner

stages:
  shadow:
    dryRun: true
    secretPrefix: shadow/
  production:
    secretPrefix: production/
