apiVersion: apps/v1
kind: Deployment
metadata:
  name: machineguard
  namespace: machineguard
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: machineguard}
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  template:
    metadata:
      labels: {app.kubernetes.io/name: machineguard}
      annotations:
        openshift.io/required-scc: restricted-v2
    spec:
      serviceAccountName: machineguard
      priorityClassName: system-cluster-critical
      # On the control plane, it outlives the workers that it repairs. Kubernetes warns that the label master is
      # deprecated, but Nodes of older OpenShift clusters may have no other.
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
            - matchExpressions: [{key: node-role.kubernetes.io/control-plane, operator: Exists}]
            - matchExpressions: [{key: node-role.kubernetes.io/master, operator: Exists}]
      tolerations:
      - {key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}
      - {key: node-role.kubernetes.io/master, operator: Exists, effect: NoSchedule}
      # Unlike anti-affinity, this still schedules and rolls out when only one or two such Nodes are usable.
      topologySpreadConstraints:
      - topologyKey: kubernetes.io/hostname
        maxSkew: 1
        whenUnsatisfiable: DoNotSchedule
        nodeTaintsPolicy: Honor
        matchLabelKeys: [pod-template-hash]
        labelSelector:
          matchLabels: {app.kubernetes.io/name: machineguard}
      # No runAsUser or fsGroup: OpenShift assigns them.
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      terminationGracePeriodSeconds: 45
      containers:
      - name: machineguard
        # No image is published, and this name never resolves. Set your own: see docs/install.md.
        image: registry.invalid/machineguard
        imagePullPolicy: IfNotPresent
        args:
        - run
        - --cert-dir=/etc/machineguard/tls
        - --webhook-bind-address=:9443
        - --metrics-bind-address=:8443
        - --metrics-secure
        - --health-probe-bind-address=:8081
        # A connection to an API server that lost power goes silent. client-go would take 45 s to give it up, not 7.
        env:
        - {name: HTTP2_READ_IDLE_TIMEOUT_SECONDS, value: "2"}
        - {name: HTTP2_PING_TIMEOUT_SECONDS, value: "5"}
        ports:
        - {name: webhook, containerPort: 9443, protocol: TCP}
        - {name: metrics, containerPort: 8443, protocol: TCP}
        - {name: health, containerPort: 8081, protocol: TCP}
        readinessProbe:
          httpGet: {path: /readyz, port: health}
          periodSeconds: 5
          timeoutSeconds: 3
        livenessProbe:
          httpGet: {path: /healthz, port: health}
          periodSeconds: 20
          timeoutSeconds: 5
        lifecycle:
          # Keep answering until every API server has seen that this pod left the Service.
          preStop:
            sleep: {seconds: 10}
        resources:
          # What 500 Machines take. docs/performance.md has the figures for more.
          requests: {cpu: 10m, memory: 64Mi}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
        terminationMessagePolicy: FallbackToLogsOnError
        volumeMounts:
        - {name: tls, mountPath: /etc/machineguard/tls, readOnly: true}
      volumes:
      - name: tls
        secret: {secretName: machineguard-serving-cert}
