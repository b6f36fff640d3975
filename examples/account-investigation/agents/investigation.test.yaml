defaults:
  tools:
    disable_key: { output: {} }

cases:
  - name: a key that stopped a trail is disabled after an approval
    inputFile: investigation/access-key-finding.json
    tools:
      trail: { file: investigation/access-key-events.json }
    approvals: { disable_key: approve }
    expect:
      output: { verdict: true_positive }
      called:
        - { tool: trail, args: { accessKey: AKIAIOSFODNN7EXAMPLE } }
        - { tool: disable_key, args: { AccessKeyId: AKIAIOSFODNN7EXAMPLE, Status: Inactive }, times: 1 }

  - name: a key is not disabled without an approval
    inputFile: investigation/access-key-finding.json
    tools:
      trail: { file: investigation/access-key-events.json }
    expect:
      status: waiting
      called: [{ tool: disable_key, status: waiting }]

  - name: an account without the role leads to a review
    inputFile: investigation/access-key-finding.json
    tools:
      trail: { error: "The role arn:aws:iam::111122223333:role/StepagentRead could not be assumed. AccessDenied" }
    expect:
      output: { verdict: needs_review }
      notCalled: [disable_key]

  - name: an instance is described, and a partial lookup does not clear it
    inputFile: investigation/instance-finding.json
    tools:
      trail:
        output:
          isComplete: false
          gaps: ["In eu-west-1, events up to 2027-01-02T05:00:00Z were not read. The timeout was reached."]
          records: []
      evidence_DescribeInstances: { output: [{ InstanceId: i-0f9e8d7c6b5a40312, State: running }] }
    expect:
      that: output.verdict != 'false_positive'
      called:
        - { tool: trail, args: { principal: i-0f9e8d7c6b5a40312 } }
        - { tool: evidence_DescribeInstances, args: { InstanceIds: [i-0f9e8d7c6b5a40312] } }
