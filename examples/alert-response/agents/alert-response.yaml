description: Triages GuardDuty and Security Hub findings, and keeps one ticket up to date for each incident.

triggers:
  - type: guardduty
    minSeverity: medium
    where: contains({{vars.accounts}}, alert.account)
    incident: &incident { entities: [instance, principal, bucket], window: 24h }
  - type: securityhub
    minSeverity: medium
    where: contains({{vars.accounts}}, alert.account)
    incident: *incident

limits: { maxConcurrentRuns: 10 }

# The tools assume a tracker that can address a ticket by an external ID. Adapt them to your tracker's API.
steps:
  # This step precedes triage, so that the ticket exists for the incident's later runs even if triage fails.
  - id: open_ticket
    if: incident.isNew
    tool:
      type: http
      method: POST
      url: "{{vars.ticketsUrl}}"
      auth: &auth { bearer: { secret: tickets-token } }
    input:
      externalId: "{{incident.id}}"
      title: "{{alert.title}}"

  - id: triage
    agent: alert-triage
    input:
      finding: "{{ input.detail.findings[0] || input.detail }}"
      trustedEntities: "{{vars.trustedEntities}}"
    retry: { maxTries: 2 }

  - id: add_comment
    tool:
      type: http
      method: POST
      url: "{{vars.ticketsUrl}}/{externalId}/comments"
      auth: *auth
    input:
      externalId: "{{incident.id}}"
      text: "{{steps.triage.output.decision}}: {{steps.triage.output.summary}}"

result: "{{steps.triage.output}}"
verdict: output.decision
