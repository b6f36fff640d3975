model: bedrock/global.anthropic.claude-sonnet-5
task: Call {{context.tool}} with {{context.arguments}}, and report its result.
tools:
  send_ticket:
    type: aws
    action: sqs:SendMessage
    fixed: { QueueUrl: "{{context.queueUrl}}" }
    parameters: { type: object, properties: { MessageBody: { type: string } }, required: [MessageBody] }
  render_ticket:
    type: code
    file: ./render_ticket.py
    dependencies: ./requirements.txt
    effect: read
    parameters: { type: object, properties: { title: { type: string } }, required: [title] }
  inspect_process:
    type: code
    file: ./inspect-process.mjs
    effect: read
  scan_table:
    type: aws
    action: dynamodb:Scan
    permissions: [{ actions: ["*"], resources: ["*"] }]
  list_bucket:
    type: aws
    action: s3:ListObjectsV2
    permissions: [{ actions: ["*"], resources: ["*"] }]
