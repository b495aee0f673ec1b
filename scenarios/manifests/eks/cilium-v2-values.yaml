serviceAccounts:
  ui: {automount: false}
