namespace: apps
namePrefix: built-
generatorOptions: {disableNameSuffixHash: true}
configMapGenerator: [{name: settings, literals: [mode=strict]}]
