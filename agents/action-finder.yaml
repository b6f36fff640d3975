description: Lists the action items in some notes. A step of the action-items workflow.
model: bedrock/us.anthropic.claude-sonnet-5-6
task: "List each thing that a team agreed to do in these notes, and nothing else: {{input}}"
output:
  schema:
    type: array
    maxItems: 20
    items:
      type: object
      additionalProperties: false
      required: [team, title]
      properties:
        team: { type: string }
        title: { type: string }
