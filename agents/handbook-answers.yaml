description: Answers questions from the handbook, and from nothing else.
model: bedrock/us.anthropic.claude-sonnet-5-6

system: |
  Answer only from what search_handbook returns, never from what you know yourself.
  If two searches find no answer, say that the handbook does not cover it.
task: "{{input.question}}"

# After changing the pages, run `stepagent index` on this file.
knowledge:
  handbook:
    path: ./handbook-answers/handbook
    description: Searches the company's rules on expenses, on-call duty and access.
    embeddings: none # Keyword search only. Name an embedding model to add semantic search.

output:
  schema:
    type: object
    additionalProperties: false
    required: [found, answer, sources]
    properties:
      found: { type: boolean, description: Whether the handbook answers the question }
      answer: { type: string }
      sources: { type: array, items: { type: string }, description: The titles of the pages used }

limits: { maxSteps: 4 }
