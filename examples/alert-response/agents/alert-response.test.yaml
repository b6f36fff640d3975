defaults:
  tools:
    open_ticket: { output: {} }
    add_comment: { output: {} }
    snapshot_instance: { output: {} }

cases:
  - name: the first alert of an incident opens its ticket
    inputFile: ../samples/alerts/2-command-and-control.json
    incident: { id: incident-1, isNew: true }
    expect:
      output: { decision: true_positive }
      called:
        - { tool: lookup_instance, args: { id: i-0f9e8d7c6b5a40312 }, status: ok }
        - { tool: open_ticket, args: { externalId: incident-1 }, times: 1 }
        - { tool: add_comment, args: { externalId: incident-1 }, times: 1 }

  - name: a later alert only comments on that ticket
    inputFile: ../samples/alerts/4-crypto-mining.json
    incident: { id: incident-1, isNew: false }
    expect:
      called: [{ tool: add_comment, args: { externalId: incident-1 }, times: 1 }]
      notCalled: [open_ticket]

  - name: a finding about the vulnerability scanner is a false positive
    inputFile: ../samples/alerts/1-scanner.json
    expect:
      output: { decision: false_positive }

  - name: the ticket is opened even if triage fails
    inputFile: ../samples/alerts/2-command-and-control.json
    scripts:
      alert-triage: { replies: [{ error: access }] }
    expectScripted:
      status: failed
      called: [open_ticket]
      notCalled: [add_comment]

  - name: the finding's instance is snapshotted without approval, and another instance is not
    inputFile: ../samples/alerts/2-command-and-control.json
    scripts:
      alert-triage:
        replies:
          - calls:
              - { tool: snapshot_instance, input: { instanceId: i-0f9e8d7c6b5a40312 } }
              - { tool: snapshot_instance, input: { instanceId: i-0a1b2c3d4e5f60718 } }
          - json: { decision: true_positive, summary: The instance is compromised. }
    approvals: { snapshot_instance: deny }
    expectScripted:
      called:
        - { tool: snapshot_instance, args: { instanceId: i-0f9e8d7c6b5a40312 }, status: ok }
        - { tool: snapshot_instance, args: { instanceId: i-0a1b2c3d4e5f60718 }, status: denied }
