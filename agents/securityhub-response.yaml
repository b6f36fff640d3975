description: Triages a Security Hub finding, tells the team, and archives it or isolates its instance. Outside staging, isolation needs approval.

# 111122223333 is a placeholder. Until you put your own account in this file, no finding starts a run,
# and the steps hold no permission but to assume a role in that account.
triggers:
  - type: securityhub
    minSeverity: high
    where: alert.account == '111122223333' && input.detail.findings[0].Workflow.Status == 'NEW'

limits: { maxConcurrentRuns: 10 }

steps:
  - id: triage
    agent: finding-triage
    input: "{{input.detail.findings[0]}}"
    retry: { maxTries: 2 }

  - id: notify
    tool:
      type: aws
      action: sns:Publish
      role: &responder arn:aws:iam::111122223333:role/StepagentResponder
      resources: [&topic "arn:aws:sns:us-east-1:111122223333:security"]
      region: us-east-1
    input:
      TopicArn: *topic
      Message: "{{steps.triage.output.verdict}} ({{steps.triage.output.confidence}}%): {{steps.triage.output.summary}}"
    onError: continue

  - switch: "{{steps.triage.output.verdict}}"
    cases:
      false_positive:
        - id: archive
          if: steps.triage.output.confidence >= `90`
          tool:
            type: aws
            action: securityhub:BatchUpdateFindings
            role: *responder
            region: "{{alert.region}}"
            successIf: "!UnprocessedFindings" # Security Hub lists the findings that it did not update in a 200
          input:
            FindingIdentifiers:
              - Id: "{{input.detail.findings[0].Id}}"
                ProductArn: "{{input.detail.findings[0].ProductArn}}"
            Workflow: { Status: SUPPRESSED }
      true_positive:
        # The instance comes from the finding, so the model's output cannot select another.
        - id: inventory
          if: &isInstance input.detail.findings[0].Resources[0].Type == 'AwsEc2Instance'
          tool: { type: code, file: ./securityhub-response/lookup-instance.ts, effect: read }
          input:
            id: &instance "{{ split(input.detail.findings[0].Resources[0].Id, '/')[-1] }}"
          onError: continue # without a result, the isolation waits for approval
        - id: isolate
          if: *isInstance
          tool:
            type: aws
            action: ec2:ModifyInstanceAttribute
            role: *responder
            region: "{{alert.region}}"
            approval:
              # The inventory returns any id that it receives, so the rule also tests what it reports about that id.
              unless: >-
                contains(alert.entities.instance, args.InstanceId) &&
                contains(results.inventory[?environment == 'staging'].id, args.InstanceId)
              message: "Isolate {{args.InstanceId}}? It is not a known staging instance, and it will accept no new connections."
          input:
            InstanceId: *instance
            Groups: [sg-0123456789abcdef0] # a security group with no rules

result: "{{steps.triage.output}}"
