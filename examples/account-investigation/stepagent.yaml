vars:
  # 111122223333 is a placeholder. Until you list your own accounts, no real finding starts a run.
  accounts: ["111122223333"]
  # Replace it with a value of your own, such as your organization's ID.
  externalId: example-organization
