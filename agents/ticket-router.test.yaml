compare: output.team
dataset: ticket-router/labelled.jsonl

cases:
  - name: a double charge goes to billing alone
    inputFile: ticket-router/input.json
    expect:
      that: contains(output.draft, 'invoice')
      called: [ticket-billing]
      notCalled: [ticket-technical]

  - name: an error goes to technical support alone
    input: { subject: Exports, body: Every export ends with error 502. }
    expect:
      that: contains(output.draft, 'request id')
      notCalled: [ticket-billing]

  - name: anything else is left to a person
    input: { subject: Hello, body: Are you hiring? }
    expect:
      output: { team: other, draft: "No specialist fits, so a person should answer." }
      notCalled: [ticket-billing, ticket-technical]
