# A scripted model that matches keywords.
replies:
  - json:
      team: >-
        {{ (contains(lower(input.body), 'charge') || contains(lower(input.body), 'invoice')) && 'billing'
        || contains(lower(input.body), 'error') && 'technical' || 'other' }}
