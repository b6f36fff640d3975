# A scripted model: it searches for the question, and quotes the best passage.
replies:
  - calls: [{ tool: search_handbook, input: { query: "{{input.question}}" } }]
  - json:
      found: "{{ length(last.passages) > `0` }}"
      answer: "{{ last.passages[0].text || 'The handbook does not cover that.' }}"
      sources: "{{ last.passages[:1].title }}"
