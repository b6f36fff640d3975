# The Slack app for `approval.notify.slack`. At https://api.slack.com/apps, choose "Create New App", then "From a
# manifest". Install the app, and invite it to each channel that receives approval requests.
display_information:
  name: Stepagent
  description: Asks for approval before an agent performs a write.
features:
  bot_user:
    display_name: Stepagent
oauth_config:
  scopes:
    bot:
      - chat:write
settings:
  interactivity:
    is_enabled: true
    # Replace https://api.example.com/v1 with the stack's ApiUrl output, or with a tunnel to `stepagent dev`.
    request_url: https://api.example.com/v1/slack/interactions
  org_deploy_enabled: false
  socket_mode_enabled: false
  token_rotation_enabled: false
