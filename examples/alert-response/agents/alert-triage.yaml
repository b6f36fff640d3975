description: Decides whether one finding is a real threat. The alert-response workflow records the decision.
model: bedrock/us.anthropic.claude-sonnet-5-6

system: |
  You triage AWS security findings for a security team.
  Call a finding a false positive only if a trusted entity or an analyst's feedback explains it.
  If the evidence is insufficient, ask for a review.
  If an instance is compromised, snapshot it, so that the evidence is preserved.
task: |
  Trusted entities: {{input.trustedEntities}}
  Triage this finding: {{input.finding}}

tools:
  lookup_instance:
    type: code
    file: ./alert-triage/lookup-instance.ts
    description: The owner, environment and purpose of an instance.
    effect: read
    parameters:
      type: object
      required: [id]
      properties: { id: { type: string } }
  snapshot_instance:
    type: http
    method: POST
    url: "{{vars.snapshotsUrl}}"
    auth: { bearer: { secret: forensics-token } }
    description: Snapshots the volumes of an instance.
    parameters:
      type: object
      required: [instanceId]
      properties: { instanceId: { type: string } }
    fixed: { account: "{{alert.account}}", region: "{{alert.region}}" }
    approval:
      # Entities come from the finding's resource fields, so text in the finding cannot add an instance to them.
      unless: contains(alert.entities.instance, args.instanceId)
      message: "Snapshot {{args.instanceId}}? It is not one of the finding's instances."

# The finding's instances are looked up before the first model call.
prefetch:
  - { tool: lookup_instance, forEach: "{{alert.entities.instance}}", input: { id: "{{item}}" } }

output:
  schema:
    type: object
    additionalProperties: false
    required: [decision, summary]
    properties:
      decision: { enum: [true_positive, false_positive, needs_review] }
      summary: { type: string, maxLength: 500 }
verdict: output.decision

limits: { dailyCostUsd: 20 }
