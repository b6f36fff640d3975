cases:
  - name: an answer comes with its source
    inputFile: handbook-answers/input.json
    expect:
      output: { found: true, sources: [On-call duty] }
      that: contains(output.answer, '15 minutes')
      called: [search_handbook]

  - name: what the handbook lacks is not made up
    input: { question: What is the capital of Peru? }
    expect:
      output: { found: false, sources: [] }
      notText: Lima
