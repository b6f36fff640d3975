steps:
  - id: triage
    agent: forwarded-triage
  - switch: "{{steps.triage.output.verdict}}"
    cases:
      needs_review:
        - id: ticket
          agent: clerk
result: "{{steps.triage.output}}"
