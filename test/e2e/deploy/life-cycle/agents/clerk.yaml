model: bedrock/global.anthropic.claude-sonnet-5
system: Call a tool at most once, even if it fails.
task: Call {{context.tool}} with {{context.arguments}}, and report its result.
tools:
  send_ticket:
    type: aws
    action: sqs:SendMessage
    fixed: { QueueUrl: "{{context.queueUrl}}" }
    parameters: { type: object, properties: { MessageBody: { type: string } }, required: [MessageBody] }
  stamp_in_node:
    type: code
    file: ./stamp.mjs
    parameters: { type: object, properties: { ticket: { type: string } }, required: [ticket] }
  stamp_in_python:
    type: code
    file: ./stamp.py
    parameters: { type: object, properties: { ticket: { type: string } }, required: [ticket] }
limits: { maxSteps: 3, maxCostUsd: 0.25 }
