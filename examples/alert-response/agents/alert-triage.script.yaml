# A scripted model with one fixed rule: a finding is a false positive if one of its entities is in
# input.trustedEntities, and otherwise a true positive. It reads neither the prompt nor analysts' feedback.
replies:
  - json:
      decision: >-
        {{ (alert.entities.*[] | [?contains($.input.trustedEntities, @)]) && 'false_positive' || 'true_positive' }}
      summary: >-
        {{alert.title}}
        Trusted entities involved: {{ join(', ', alert.entities.*[] | [?contains($.input.trustedEntities, @)]) || 'none' }}.
