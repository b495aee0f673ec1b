serviceAccounts:
  ui: {automount: true}
debug: {enabled: true}
