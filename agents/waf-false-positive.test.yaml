cases:
  - name: a shopper whose review tripped a rule
    inputFile: waf-false-positive/input.json
    expect:
      output: { verdict: false_positive, requests: 135 }
      called: [ip_reputation, earlier_alerts, analyse_tool_result]

  - name: a known attacker, seen before
    before:
      - input: { rule: SQLi_BODY, clientIp: 203.0.113.66, uri: /login }
    input: { rule: SQLi_BODY, clientIp: 203.0.113.66, uri: /login }
    expect:
      output: { verdict: attack, requests: 185 }
      that: calls[?tool=='earlier_alerts'] | [0].output.total == `1`
