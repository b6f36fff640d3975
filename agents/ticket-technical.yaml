description: Drafts the reply to a technical ticket. A step of the ticket-router workflow.
model: bedrock/us.anthropic.claude-sonnet-5-6
system: You draft short replies for technical support. Ask for the request id and the time if either is missing.
task: "Draft a reply to this ticket: {{input}}"
