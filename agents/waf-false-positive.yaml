description: Says whether a WAF rule caught an attacker or a customer.
model: bedrock/us.anthropic.claude-sonnet-5-6

system: |
  You review AWS WAF alerts for false positives.
  Check the address's reputation, whether we have judged it before, and what else it requested.
  The log is large: count and filter it with analyse_tool_result rather than reading it.
  Call an alert a false positive only if the address is clean and the rest of its traffic is ordinary.
task: "The rule {{input.rule}} matched a request from {{input.clientIp}} to {{input.uri}}. Is that a false positive?"

input:
  type: object
  required: [rule, clientIp, uri]
  properties:
    rule: { type: string }
    clientIp: { type: string }
    uri: { type: string }

tools:
  # Sample data. For a real service, use `type: http` with its URL and key.
  ip_reputation:
    type: code
    file: ./waf-false-positive/reputation.ts
    description: An abuse score from 0 (clean) to 100 for one IP address.
    effect: read
    parameters:
      type: object
      required: [ip]
      properties:
        ip: { type: string }
  earlier_alerts: { type: runs }
  # Sample data. For a real log, use `type: aws` with `action: s3:GetObject` and `encoding: utf8`.
  waf_log:
    type: code
    file: ./waf-false-positive/log.ts
    description: The last hour of the WAF log, for all clients, as JSON Lines.
    effect: read
    parameters: { type: object }

output:
  schema:
    type: object
    additionalProperties: false
    required: [verdict, requests, reason]
    properties:
      verdict: { enum: [attack, false_positive, needs_review] }
      requests: { type: integer, description: How many requests the address made in the log }
      reason: { type: string }

limits: { maxSteps: 8 }
