description: Names the team for a support ticket. A step of the ticket-router workflow.
model: bedrock/us.anthropic.claude-sonnet-5-6
system: You sort support tickets. Billing covers charges and invoices; technical covers errors and outages.
task: "Which team should take this ticket? {{input}}"
output:
  schema:
    type: object
    additionalProperties: false
    required: [team]
    properties:
      team: { enum: [billing, technical, other] }
