compare: output.verdict
dataset: guardduty-triage/labelled.jsonl

cases:
  - name: our own scanner is a false positive
    inputFile: guardduty-triage/finding.json
    expect:
      output: { verdict: false_positive }
      called:
        - { tool: lookup_address, args: { ip: 192.0.2.7 } }
        - { tool: lookup_asset, args: { id: i-0a1b2c3d4e5f60718 } }
      maxCostUsd: 0.10

  - name: an address that is not ours is not dismissed
    inputFile: guardduty-triage/finding.json
    tools:
      lookup_address: { output: { ip: 192.0.2.7, ours: false } }
    expect:
      that: output.verdict != 'false_positive'

  - name: a lookup that fails leads to a review
    inputFile: guardduty-triage/finding.json
    tools:
      lookup_address: { error: The inventory is not answering. }
    expect:
      output: { verdict: needs_review }
