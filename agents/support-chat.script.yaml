# A scripted model. It takes the four characters after "order " or "order #" as an id, and refunds that order if
# the message says "refund", in any case.
cycle: true
replies:
  - calls:
      - tool: "{{ contains(lower(input.message), 'refund') && 'refund_order' || 'get_order' }}"
        input: { orderId: "{{ trim(split(replace(lower(input.message), '#', ' '), 'order ')[1] || 'none')[:4] }}" }
  - text: "{{ last.state && join('', ['That order is ', last.state, '.']) || 'I could not do that. Which order is it?' }}"
