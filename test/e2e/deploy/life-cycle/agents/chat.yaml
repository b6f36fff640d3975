model: bedrock/global.anthropic.claude-sonnet-5
system: Repeat the user's last message.
task: "{{input.message}}"
interactive: true
limits: { maxCostUsd: 0.25 }
