# A scripted model, with one fixed rule: whatever our scanner does is a false positive, and the rest is real.
replies:
  - json:
      verdict: "{{ input.Resources[0].Tags.role == 'vulnerability-scanner' && 'false_positive' || 'true_positive' }}"
      confidence: 95
      summary: "{{input.Title}} Its role is {{ input.Resources[0].Tags.role || 'not known' }}."
