description: Judges one Security Hub finding. The securityhub-response workflow acts on what it says.
model: bedrock/us.anthropic.claude-sonnet-5-6

system: |
  You triage AWS Security Hub findings.
  Instances tagged role=vulnerability-scanner are ours, and are meant to scan ports.
  Be confident that a finding is a false positive only when its own details explain it.
task: "Triage this finding: {{input}}"

tools:
  lookup_instance:
    type: code
    file: ./securityhub-response/lookup-instance.ts
    description: The environment of an instance.
    effect: read
    parameters:
      type: object
      required: [id]
      properties: { id: { type: string } }

# The finding's instances are looked up before the first model call.
prefetch:
  - { tool: lookup_instance, forEach: "{{alert.entities.instance}}", input: { id: "{{item}}" } }

output:
  schema:
    type: object
    additionalProperties: false
    required: [verdict, confidence, summary]
    properties:
      verdict: { enum: [true_positive, false_positive, needs_review] }
      confidence: { type: integer, minimum: 0, maximum: 100 }
      summary: { type: string }
