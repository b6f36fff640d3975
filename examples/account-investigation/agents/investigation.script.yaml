# A scripted model with one fixed rule: if the first lookup shows StopLogging, it disables the finding's key and reports a
# true positive. Otherwise it asks for a review. `results` starts with the prefetched calls.
replies:
  - calls:
      - tool: disable_key
        if: contains(to_string(results[0]), 'cloudtrail:StopLogging')
        input:
          AccessKeyId: "{{alert.entities.accessKey[0]}}"
          UserName: "{{input.detail.findings[0].Resources[0].Details.AwsIamAccessKey.PrincipalName}}"
  - json:
      verdict: "{{ contains(to_string(results[0]), 'cloudtrail:StopLogging') && 'true_positive' || 'needs_review' }}"
      summary: >-
        {{ contains(to_string(results[0]), 'cloudtrail:StopLogging') && 'The key stopped a trail.'
        || 'The evidence does not explain this finding.' }}
