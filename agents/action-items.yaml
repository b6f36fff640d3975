description: Finds the action items in meeting notes, and opens a ticket for each.

steps:
  - id: find
    agent: action-finder
    input: "{{input.notes}}"
  - forEach: "{{steps.find.output}}"
    steps:
      - id: open_ticket
        # A sample that stores nothing. For a real tracker, use `type: http` with `method: POST`.
        tool: { type: code, file: ./action-items/open-ticket.ts, successIf: key }
        input: { title: "{{item.title}}", team: "{{item.team}}" }
        retry: { maxTries: 2, wait: 1s }

result:
  tickets: "{{ steps.open_ticket.output[*].key }}"
