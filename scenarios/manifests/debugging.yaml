apiVersion: lib.projectsveltos.io/v1beta1
kind: DebuggingConfiguration
metadata: {name: default}
spec:
  configuration:
    - {component: AddonManager, logLevel: LogLevelDebug}
