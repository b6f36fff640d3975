# A scripted model, with one fixed rule: a score of 50 or more is an attack, and any lower is a false positive.
replies:
  - text: I will check the address, our earlier alerts and the log.
    calls:
      - { tool: ip_reputation, input: { ip: "{{input.clientIp}}" } }
      - { tool: earlier_alerts, input: { keywords: "{{input.clientIp}}" } }
      - { tool: waf_log }
  - calls:
      - tool: analyse_tool_result
        input: { id: c3, query: "[?httpRequest.clientIp=='{{input.clientIp}}']", countBy: httpRequest.uri }
  - json:
      verdict: "{{ results[0].score >= `50` && 'attack' || 'false_positive' }}"
      requests: "{{ sum(last.counts[*][1]) }}"
      reason: >-
        {{input.clientIp}} has an abuse score of {{results[0].score}}, and mostly asked for
        {{ last.counts[0][0] || 'nothing' }}. Earlier alerts: {{results[1].total}}.
