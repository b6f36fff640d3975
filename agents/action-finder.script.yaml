# A scripted model, with one fixed rule: each line of the form "<team> will <task>" is an action item.
replies:
  - json: >-
      {{ split(input, `"\n"`)[?contains(@, ' will ')].{ team: split(@, ' will ')[0], title: split(@, ' will ')[1] } }}
