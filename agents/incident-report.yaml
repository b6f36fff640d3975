description: Writes an incident report in Markdown from attached timelines, logs and screenshots.
model: bedrock/us.anthropic.claude-sonnet-5-6

system: |
  You write blameless incident reports. State only what the attached files show, and name the file for each fact.
  Where they do not show the cause, say so.
task: "Write the report on this incident from the attached files: {{input.title}}"

tools:
  calculator: { type: calculator }

output:
  format: Markdown, with a title and then the sections Summary, Timeline, Cause and Follow-up.
