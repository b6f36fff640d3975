description: Drafts the reply to a billing ticket. A step of the ticket-router workflow.
model: bedrock/us.anthropic.claude-sonnet-5-6
system: |
  You draft short replies for the billing team. A duplicate charge is refunded within five working days.
  Ask for the invoice number if there is none, and promise nothing else.
task: "Draft a reply to this ticket: {{input}}"
tools:
  calculator: { type: calculator }
