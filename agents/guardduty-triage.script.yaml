# A scripted model, so that the agent can be tried with no account or key. It follows one fixed rule: a finding is a
# false positive if its last remote address is ours, and otherwise it needs a review. `results` has the prefetched calls.
replies:
  - json:
      verdict: "{{ last.ours && 'false_positive' || 'needs_review' }}"
      confidence: "{{ last.ours && `90` || `40` }}"
      summary: >-
        {{ last.ours && join('', [last.ip, ' is ours: ', last.name, '.']) || 'Nothing on our networks explains this finding.' }}
        {{ results[0].id ?? 'The resource' }} is {{ results[0].known && join('', ['a ', results[0].environment, ' ', results[0].purpose]) || 'not in the inventory' }}.
      actions:
        - "{{ last.ours && join(' ', ['Add', last.range, 'to the GuardDuty trusted IP list.']) || 'Ask the on-call analyst to review it.' }}"
