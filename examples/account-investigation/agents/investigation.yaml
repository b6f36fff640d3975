description: Investigates a finding in the account and region that it concerns.
model: bedrock/us.anthropic.claude-sonnet-5-6

system: |
  You investigate AWS security findings for a security team.
  The recent activity of the finding's access keys and instances has been looked up. Call a tool only for what is missing.
  If a key was used to hide activity or to create credentials, disable it.
  If a lookup failed or its coverage is partial, never conclude that nothing happened: ask for a review.
  Cite the time and the name of each event that you rely on.
task: "Investigate this finding: {{input}}"

triggers:
  # In the aggregation region of its administrator account, Security Hub publishes the findings of every account and region.
  - type: securityhub
    minSeverity: medium
    where: contains({{vars.accounts}}, alert.account)
    dedupe: { window: 6h }

prefetch:
  - tool: trail
    forEach: "{{alert.entities.accessKey}}"
    input: { accessKey: "{{item}}" }
  # The session of an instance's role has the instance's ID as its name.
  - tool: trail
    forEach: "{{alert.entities.instance}}"
    input: { principal: "{{item}}" }
  - tool: evidence_DescribeInstances
    forEach: "{{alert.entities.instance}}"
    input: { InstanceIds: ["{{item}}"] }

tools:
  trail:
    type: cloudtrail
    role: &readRole "arn:aws:iam::{{alert.account}}:role/StepagentRead"
    externalId: "{{vars.externalId}}"
  evidence:
    type: aws
    role: *readRole
    externalId: "{{vars.externalId}}"
    region: "{{alert.region}}"
    actions:
      - action: ec2:DescribeInstances
        parameters:
          type: object
          required: [InstanceIds]
          properties: { InstanceIds: { type: array, items: { type: string } } }
        select: >-
          Reservations[].Instances[].{InstanceId: InstanceId, State: State.Name, LaunchTime: LaunchTime,
          Profile: IamInstanceProfile.Arn, PublicIp: PublicIpAddress, SecurityGroups: SecurityGroups, Tags: Tags}
      - iam:GetUser
      - iam:ListAccessKeys
      - iam:ListAttachedUserPolicies
  # A write has a role of its own, so that the tools that run without approval cannot change anything.
  disable_key:
    type: aws
    action: iam:UpdateAccessKey
    role: "arn:aws:iam::{{alert.account}}:role/StepagentRespond"
    externalId: "{{vars.externalId}}"
    resources: ["arn:${AWS::Partition}:iam::${AWS::AccountId}:user/*"]
    description: Disables an access key of an IAM user.
    parameters:
      type: object
      required: [UserName, AccessKeyId]
      properties: { UserName: { type: string }, AccessKeyId: { type: string } }
    fixed: { Status: Inactive }
    approval:
      message: "Disable the key {{args.AccessKeyId}} of {{args.UserName}} in {{alert.account}}?"

output:
  schema:
    type: object
    additionalProperties: false
    required: [verdict, summary]
    properties:
      verdict: { enum: [true_positive, false_positive, needs_review] }
      summary: { type: string, maxLength: 1000 }

# Concurrent lookups in one account and region share CloudTrail's rate limit.
limits: { maxConcurrentRuns: 3, dailyCostUsd: 20 }
