description: Sorts a support ticket, and has the right specialist draft the reply.

input:
  type: object
  required: [subject, body]
  properties:
    subject: { type: string }
    body: { type: string }

steps:
  - id: classify
    agent: ticket-classifier
    input: "{{input}}"
  - switch: "{{steps.classify.output.team}}"
    cases:
      billing:
        - { id: billing, agent: ticket-billing, input: "{{input}}" }
      technical:
        - { id: technical, agent: ticket-technical, input: "{{input}}" }

result:
  team: "{{steps.classify.output.team}}"
  draft: "{{ steps.billing.text || steps.technical.text || 'No specialist fits, so a person should answer.' }}"
