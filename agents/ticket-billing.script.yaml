# A scripted model, with one fixed reply.
replies:
  - text: Please send us the invoice number. A duplicate charge is refunded within five working days.
