# A scripted model, with one fixed report on the sample files. It does not read what is attached.
replies:
  - calls: [{ tool: calculator, input: { expression: 25 - 2 } }]
  - text: |
      # {{input.title}}

      ## Summary

      Checkout failed for {{last}} minutes (timeline.csv).

      ## Timeline

      | UTC | Event |
      |---|---|
      | 09:02 | Errors begin |
      | 09:09 | On-call is paged |
      | 09:21 | The certificate is renewed |
      | 09:25 | Errors end |

      ## Cause

      The payment gateway's certificate expired (gateway.txt).

      ## Follow-up

      - Renew certificates automatically, before the next expiry on 2 April.
