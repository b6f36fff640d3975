cases:
  - name: the report has its sections, the length of the outage and its cause
    inputFile: incident-report/input.json
    attachments: [incident-report/timeline.csv, incident-report/gateway.txt]
    expect:
      text: ["## Summary", "## Timeline", "## Cause", "## Follow-up", 23 minutes, certificate]
