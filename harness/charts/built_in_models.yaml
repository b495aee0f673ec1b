# Built-in chart models, found by the last part of a profile's chartName.
#
# Sizes, update strategies, init containers and grace periods are what the charts declare with
# default values, at the version named. `readyAfter` is an estimate, except for Cilium, where it
# follows a published `kubectl get pods -w` of an upgrade.

# cilium 1.19.6. `restartOnValues` are the values that each pod template reads.
- name: cilium
  workloads:
    - kind: DaemonSet
      name: cilium
      cni: true
      maxUnavailable: 2
      initContainers: 6
      readyAfter: 6s
      gracePeriod: 1s
      labels: {k8s-app: cilium, app.kubernetes.io/name: cilium-agent, app.kubernetes.io/part-of: cilium}
      restartOnAllValuesIf: rollOutCiliumPods
      restartOnValues: [
        affinity, agent, authentication.mutual, bpf.autoMount, cgroup.autoMount, cgroup.hostRoot,
        clustermesh.apiserver, clustermesh.config, clustermesh.useAPIServer, cni.binPath, cni.chainingMode,
        cni.confFileMountPath, cni.confPath, cni.configMap, cni.hostConfDirMountPath, cni.install,
        cni.iptablesRemoveAWSRules, cni.resources, commonLabels, daemon.allowedConfigOverrides,
        daemon.blockedConfigOverrides, daemon.configSources, daemon.runPath, dnsPolicy,
        enableCriticalPriorityClass, encryption.enabled, encryption.ipsec, encryption.type, envoy.debug,
        envoy.enabled, envoy.prometheus, etcd.enabled, etcd.ssl, extraArgs, extraContainers, extraEnv,
        extraHostPathMounts, extraInitContainers, extraVolumeMounts, extraVolumes, healthPort, hubble.enabled,
        hubble.export, hubble.listenAddress, hubble.metrics, hubble.peerService, hubble.tls, image,
        imagePullSecrets, initResources, ipMasqAgent, ipv4.enabled, k8s.apiServerURLs,
        k8sClientExponentialBackoff.backoffBaseSeconds, k8sClientExponentialBackoff.backoffMaxDurationSeconds,
        k8sClientExponentialBackoff.enabled, k8sServiceHost, k8sServiceHostRef.key, k8sServiceHostRef.name,
        k8sServiceLookupConfigMapName, k8sServiceLookupNamespace, k8sServicePort, keepDeprecatedLabels,
        keepDeprecatedProbes, kubeConfigPath, l7Proxy, livenessProbe.failureThreshold,
        livenessProbe.periodSeconds, livenessProbe.requireK8sConnectivity, monitor.enabled,
        monitor.eventTypes, monitor.resources, name, namespaceOverride, nodeSelector, nodeinit.bootstrapFile,
        nodeinit.enabled, podAnnotations, podLabels, podSecurityContext, preflight.enabled, priorityClassName,
        prometheus.enabled, prometheus.port, prometheus.serviceMonitor, readinessProbe.failureThreshold,
        readinessProbe.periodSeconds, resources, rollOutCiliumPods, scheduling.mode,
        securityContext.capabilities, securityContext.privileged, securityContext.seLinuxOptions,
        serviceAccounts.cilium, sleepAfterInit, startupProbe.failureThreshold, startupProbe.periodSeconds,
        sysctlfix.enabled, terminationGracePeriodSeconds, tls.caBundle, tmpVolume, tolerations,
        upgradeCompatibility, waitForKubeProxy
        ]
    - kind: DaemonSet
      name: cilium-envoy
      hostNetwork: true
      maxUnavailable: 2
      readyAfter: 7s
      gracePeriod: 1s
      labels: {k8s-app: cilium-envoy, name: cilium-envoy, app.kubernetes.io/part-of: cilium}
      restartOnAllValuesIf: envoy.rollOutPods
      restartOnValues: [
        bpf.autoMount, commonLabels, daemon.runPath, debug.enabled, debug.verbose,
        enableCriticalPriorityClass, envoy.affinity, envoy.baseID, envoy.bootstrapConfigMap, envoy.debug,
        envoy.dnsPolicy, envoy.enabled, envoy.extraArgs, envoy.extraContainers, envoy.extraEnv,
        envoy.extraHostPathMounts, envoy.extraVolumeMounts, envoy.extraVolumes, envoy.healthPort, envoy.image,
        envoy.livenessProbe, envoy.log, envoy.nodeSelector, envoy.podAnnotations, envoy.podLabels,
        envoy.podSecurityContext, envoy.priorityClassName, envoy.prometheus, envoy.readinessProbe,
        envoy.resources, envoy.rollOutPods, envoy.securityContext, envoy.startupProbe,
        envoy.terminationGracePeriodSeconds, envoy.tolerations, imagePullSecrets, ipv4.enabled,
        k8sServiceHost, k8sServiceHostRef.key, k8sServiceHostRef.name, k8sServiceLookupConfigMapName,
        k8sServiceLookupNamespace, k8sServicePort, l7Proxy, namespaceOverride, preflight.enabled,
        serviceAccounts.envoy, upgradeCompatibility
        ]
    - kind: Deployment
      name: cilium-operator
      replicas: 2
      replicasValue: operator.replicas
      hostNetwork: true
      onePerHost: true
      maxUnavailable: 50%
      maxSurge: 25%
      readyAfter: 1s
      labels: {io.cilium/app: operator, name: cilium-operator, app.kubernetes.io/part-of: cilium}
      restartOnAllValuesIf: operator.rollOutPods
      restartOnValues: [
        agentNotReadyTaintKey, alibabacloud.enabled, authentication.mutual, azure.clientID, azure.enabled,
        azure.resourceGroup, azure.subscriptionID, azure.tenantID, clustermesh.apiserver, clustermesh.config,
        clustermesh.enableEndpointSliceSynchronization, clustermesh.enableMCSAPISupport, clustermesh.mcsapi,
        clustermesh.useAPIServer, commonLabels, enableCriticalPriorityClass, eni.enabled, eni.iamRole,
        etcd.enabled, etcd.ssl, imagePullSecrets, ipv4.enabled, k8sServiceHost, k8sServiceHostRef.key,
        k8sServiceHostRef.name, k8sServiceLookupConfigMapName, k8sServiceLookupNamespace, k8sServicePort,
        kubeConfigPath, namespaceOverride, operator.affinity, operator.dnsPolicy, operator.enabled,
        operator.extraArgs, operator.extraEnv, operator.extraHostPathMounts, operator.extraVolumeMounts,
        operator.extraVolumes, operator.hostNetwork, operator.image, operator.nodeSelector,
        operator.podAnnotations, operator.podLabels, operator.podSecurityContext, operator.priorityClassName,
        operator.prometheus, operator.resources, operator.rollOutPods, operator.securityContext,
        operator.tolerations, operator.topologySpreadConstraints, serviceAccounts.operator, tls.caBundle
        ]

# tigera-operator 3.32.1, and what its operator 1.42.3 creates
- name: tigera-operator
  workloads:
    - kind: Deployment
      name: tigera-operator
      hostNetwork: true
      gracePeriod: 60s
      labels: {name: tigera-operator, k8s-app: tigera-operator}
    - kind: DaemonSet
      name: calico-node
      namespace: calico-system
      byOperator: true
      cni: true
      maxUnavailable: 1
      initContainers: 3
      readyAfter: 10s
      gracePeriod: 5s
      labels: {k8s-app: calico-node}
    - kind: Deployment
      name: calico-typha
      namespace: calico-system
      byOperator: true
      hostNetwork: true
      onePerHost: true
      replicasByNodes: [[1, 1], [3, 2], [5, 3], [400, 4], [600, 5], [800, 6], [1000, 7]]
      maxUnavailable: 1
      maxSurge: 100%
      gracePeriod: 300s
      labels: {k8s-app: calico-typha}
    - kind: Deployment
      name: calico-kube-controllers
      namespace: calico-system
      byOperator: true
      recreate: true
      labels: {k8s-app: calico-kube-controllers}
    - kind: DaemonSet
      name: csi-node-driver
      namespace: calico-system
      byOperator: true
      labels: {k8s-app: csi-node-driver}

# kyverno 3.8.2
- name: kyverno
  workloads:
    - kind: Deployment
      name: kyverno-admission-controller
      replicasValue: admissionController.replicas
      maxSurge: 1
      maxUnavailable: 40%
      initContainers: 1
      readyAfter: 10s
      labels: {app.kubernetes.io/component: admission-controller}
    - kind: Deployment
      name: kyverno-background-controller
      replicasValue: backgroundController.replicas
      maxSurge: 1
      maxUnavailable: 40%
      labels: {app.kubernetes.io/component: background-controller}
    - kind: Deployment
      name: kyverno-cleanup-controller
      replicasValue: cleanupController.replicas
      maxSurge: 1
      maxUnavailable: 40%
      readyAfter: 10s
      labels: {app.kubernetes.io/component: cleanup-controller}
    - kind: Deployment
      name: kyverno-reports-controller
      replicasValue: reportsController.replicas
      maxSurge: 1
      maxUnavailable: 40%
      labels: {app.kubernetes.io/component: reports-controller}

# gatekeeper 3.9.0 to 3.23.0
- name: gatekeeper
  workloads:
    - kind: Deployment
      name: gatekeeper-controller-manager
      replicas: 3
      replicasValue: replicas
      gracePeriod: 60s
      labels: {control-plane: controller-manager}
    - kind: Deployment
      name: gatekeeper-audit
      gracePeriod: 60s
      labels: {control-plane: audit-controller}

# cert-manager 1.21.1
- name: cert-manager
  workloads:
    - {kind: Deployment, name: cert-manager, replicasValue: replicaCount}
    - {kind: Deployment, name: cert-manager-cainjector, replicasValue: cainjector.replicaCount}
    - {kind: Deployment, name: cert-manager-webhook, replicasValue: webhook.replicaCount}

# aws-vpc-cni 1.22.4; also what `distro: eks` starts with
- name: aws-vpc-cni
  workloads:
    - kind: DaemonSet
      name: aws-node
      cni: true
      maxUnavailable: 10%
      initContainers: 1
      gracePeriod: 10s
      labels: {k8s-app: aws-node}

# What `distro: rke2` starts with. Only the name and kind are the chart's; the rest are defaults.
- name: rke2-canal
  workloads:
    - {kind: DaemonSet, name: rke2-canal, cni: true, labels: {k8s-app: canal}}

# What `distro: kind` starts with.
- name: kindnet
  workloads:
    - {kind: DaemonSet, name: kindnet, cni: true, labels: {k8s-app: kindnet}}
