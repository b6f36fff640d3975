description: Says whether a GuardDuty finding is a real threat, and what to do next.
model: bedrock/us.anthropic.claude-sonnet-5-6

system: |
  You triage Amazon GuardDuty findings for a security team.
  The affected resource and the remote addresses have been looked up. Call a tool only for what is missing.
  Call a finding a false positive only when a tool result explains it. If the evidence is thin, ask for a review.
task: "Triage this finding: {{input.detail}}"

input:
  type: object
  required: [detail]
  properties:
    detail: { type: object }

tools:
  lookup_asset:
    type: code
    file: ./guardduty-triage/lookup-asset.ts
    description: The owner, environment and purpose of an instance, user or bucket.
    effect: read
    parameters:
      type: object
      required: [id]
      properties:
        id: { type: string, description: "An instance id, user name or bucket name" }
  lookup_address:
    type: code
    file: ./guardduty-triage/lookup-address.ts
    description: Whether an IP address is on one of our own networks, such as a scanner or the VPN.
    effect: read
    parameters:
      type: object
      required: [ip]
      properties:
        ip: { type: string }
  calculator: { type: calculator }

# These look-ups run before the first model call, so most findings need only that call.
prefetch:
  - tool: lookup_asset
    input:
      id: >-
        {{ input.detail.resource.instanceDetails.instanceId ?? input.detail.resource.accessKeyDetails.userName
        ?? input.detail.resource.s3BucketDetails[0].name ?? input.detail.s3ObjectDetails.bucketName
        ?? input.detail.findings[0].Resources[0].Id }}
  - tool: lookup_address
    forEach: "{{ input.detail.service.action.*.[remoteIpDetails, portProbeDetails[].remoteIpDetails][][].ipAddressV4 }}"
    input: { ip: "{{item}}" }

output:
  schema:
    type: object
    additionalProperties: false
    required: [verdict, confidence, summary, actions]
    properties:
      verdict: { enum: [true_positive, false_positive, needs_review] }
      confidence: { type: integer, minimum: 0, maximum: 100 }
      # The limits make a small model finish its answer.
      summary: { type: string, maxLength: 500 }
      actions: { type: array, maxItems: 4, items: { type: string, maxLength: 150 } }

limits: { maxSteps: 6, maxConcurrentRuns: 10 }

# Once deployed, each such finding in the account starts a run, which calls the model and only reads.
triggers:
  - type: guardduty
    minSeverity: medium
    dedupe: { window: 6h }
