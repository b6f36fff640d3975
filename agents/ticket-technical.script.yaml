# A scripted model, with one fixed reply.
replies:
  - text: Please send us the request id and the time of one failed attempt, and we will trace it.
