description: Answers the customers of several shops about their orders, and remembers each customer.
model: bedrock/us.anthropic.claude-sonnet-5-6

system: |
  You are the support assistant of the shop {{context.tenant}}. Be brief.
  Look an order up before you say anything about it, and refund one only when the customer asks.
  Save what a customer wants remembered, and recall it when it may matter.
task: "{{input.message}}"

# Your server signs the customer in, and sends `context` with each message. The model cannot change what is `fixed`,
# so no message can reach the orders of another shop or customer.
tools:
  get_order:
    type: code
    file: ./support-chat/get-order.ts
    description: The state and total of one of this customer's orders.
    effect: read
    parameters: &order
      type: object
      required: [orderId]
      properties:
        orderId: { type: string }
    fixed: &customer { tenant: "{{context.tenant}}", customerId: "{{context.customerId}}" }
  refund_order:
    type: code
    file: ./support-chat/refund-order.ts
    description: Refunds one of this customer's orders in full.
    parameters: *order
    fixed: *customer
    approval:
      # `get_order` finds only this customer's orders, and the total is the shop's, so no message can widen this rule.
      unless: contains(results.get_order[?totalUsd <= `20` && state == 'delivered'].orderId, args.orderId)
      message: "Refund order {{args.orderId}} of customer {{args.customerId}} in full?"

memory:
  # A session id that is sent with a message starts another conversation of the same shop and customer.
  session: { turns: 10, ttl: 24h, id: "{{context.tenant}}/{{context.customerId}}" }
  longTerm: { scope: "{{context.tenant}}/{{context.customerId}}" }

limits: { maxSteps: 5 }
