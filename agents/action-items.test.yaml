cases:
  - name: each action item becomes a ticket
    inputFile: action-items/input.json
    tools:
      open_ticket: [{ output: { key: OPS-1 } }, { output: { key: OPS-2 } }]
    expect:
      output: { tickets: [OPS-1, OPS-2] }
      called:
        - { tool: open_ticket, args: { team: Platform } }
        - { tool: open_ticket, args: { team: Payments } }

  - name: a ticket that is refused is tried again
    input: { notes: Platform will rotate the keys. }
    tools:
      open_ticket: [{ error: The tracker is busy. }, { output: { key: OPS-3 } }]
    expect:
      output: { tickets: [OPS-3] }
      called: [{ tool: open_ticket, times: 2 }]

  - name: notes with no action items open nothing
    input: { notes: Nothing went wrong this week. }
    expect:
      output: { tickets: [] }
      notCalled: [open_ticket]
