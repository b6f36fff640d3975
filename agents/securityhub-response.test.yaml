defaults:
  tools:
    notify: { output: { MessageId: message-1 } }
    archive: { output: { UnprocessedFindings: [] } }
    isolate: { output: {} }

cases:
  - name: a confident false positive is archived
    inputFile: securityhub-response/scanner.json
    expect:
      output: { verdict: false_positive }
      called: [lookup_instance, notify, { tool: archive, args: { Workflow: { Status: SUPPRESSED } } }]
      notCalled: [isolate]

  - name: a finding that Security Hub did not update fails the run
    inputFile: securityhub-response/scanner.json
    tools:
      archive: { output: { UnprocessedFindings: [{ ErrorCode: FindingNotFound }] } }
    expect:
      status: failed
      called: [{ tool: archive, status: unknown, times: 1 }]

  - name: a doubtful false positive is left open
    inputFile: securityhub-response/scanner.json
    scripts:
      finding-triage:
        replies: [{ json: { verdict: false_positive, confidence: 70, summary: It may be our scanner. } }]
    expectScripted:
      called: [notify]
      notCalled: [archive, isolate]

  - name: a staging instance is isolated without approval
    inputFile: securityhub-response/input.json
    tools:
      inventory: { output: { id: i-0f9e8d7c6b5a40312, environment: staging } }
    expect:
      called: [{ tool: isolate, args: { InstanceId: i-0f9e8d7c6b5a40312 }, times: 1 }]

  - name: an isolation waits for approval if the inventory fails
    inputFile: securityhub-response/input.json
    tools:
      inventory: { error: The inventory is unavailable. }
    expect:
      status: waiting
      called: [{ tool: isolate, status: waiting }]

  - name: the isolation of a production instance waits for approval
    inputFile: securityhub-response/input.json
    expect:
      status: waiting
      called: [notify, { tool: isolate, status: waiting }]

  - name: an approved isolation is done once
    inputFile: securityhub-response/input.json
    approvals: { isolate: approve }
    expect:
      called: [{ tool: isolate, args: { InstanceId: i-0f9e8d7c6b5a40312 }, times: 1 }]
      notCalled: [archive]

  - name: a denied isolation is not done
    inputFile: securityhub-response/input.json
    approvals: { isolate: deny }
    expect:
      status: cancelled
      called: [{ tool: isolate, status: denied }]
