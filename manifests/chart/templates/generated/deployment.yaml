{{- /* Generated from the kustomize sources by `make generate`. Do not edit. */}}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  labels:
    app.kubernetes.io/name: machineguard
  name: machineguard
  namespace: machineguard
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: machineguard
  strategy:
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
    type: RollingUpdate
  template:
    metadata:
      annotations:
        openshift.io/required-scc: restricted-v2
      labels:
        app.kubernetes.io/name: machineguard
    spec:
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
            - matchExpressions:
              - key: node-role.kubernetes.io/control-plane
                operator: Exists
            - matchExpressions:
              - key: node-role.kubernetes.io/master
                operator: Exists
      containers:
      -
        args:
        - run
        - --cert-dir=/etc/machineguard/tls
        - --webhook-bind-address=:9443
        - --metrics-bind-address=:8443
        - --metrics-secure
        - --health-probe-bind-address=:8081
        {{- if eq .Values.cloud "baremetal" }}
        - --cloud=baremetal
        {{- end }}
        {{- if eq .Values.cloud "aws" "openstack" "vsphere" }}
        - --cloud-credentials=/etc/machineguard/cloud
        {{- end }}
        {{- if eq .Values.cloud "vsphere" }}
        - --cloud=vsphere
        {{- end }}
        {{- if eq .Values.cloud "openstack" }}
        - --cloud=openstack
        {{- end }}
        {{- if eq .Values.cloud "aws" }}
        - --cloud=aws
        {{- end }}
        env:
        - name: HTTP2_READ_IDLE_TIMEOUT_SECONDS
          value: "2"
        - name: HTTP2_PING_TIMEOUT_SECONDS
          value: "5"
        {{- if eq .Values.cloud "aws" "openstack" "vsphere" }}
        envFrom:
        - configMapRef:
            name: machineguard-cloud-env
            optional: true
        {{- end }}
        image: {{ required "set image: none is published" .Values.image | quote }}
        imagePullPolicy: IfNotPresent
        lifecycle:
          preStop:
            sleep:
              seconds: 10
        livenessProbe:
          httpGet:
            path: /healthz
            port: health
          periodSeconds: 20
          timeoutSeconds: 5
        name: machineguard
        ports:
        - containerPort: 9443
          name: webhook
          protocol: TCP
        - containerPort: 8443
          name: metrics
          protocol: TCP
        - containerPort: 8081
          name: health
          protocol: TCP
        readinessProbe:
          httpGet:
            path: /readyz
            port: health
          periodSeconds: 5
          timeoutSeconds: 3
        resources:
          requests:
            cpu: 10m
            memory: 64Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
        terminationMessagePolicy: FallbackToLogsOnError
        volumeMounts:
        - mountPath: /etc/machineguard/tls
          name: tls
          readOnly: true
        {{- if eq .Values.cloud "aws" "openstack" "vsphere" }}
        - mountPath: /etc/machineguard/cloud
          name: cloud
          readOnly: true
        {{- end }}
        {{- if eq .Values.cloud "aws" }}
        - mountPath: /var/run/secrets/openshift/serviceaccount
          name: web-identity
          readOnly: true
        {{- end }}
      priorityClassName: system-cluster-critical
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      serviceAccountName: machineguard
      terminationGracePeriodSeconds: 45
      tolerations:
      - effect: NoSchedule
        key: node-role.kubernetes.io/control-plane
        operator: Exists
      - effect: NoSchedule
        key: node-role.kubernetes.io/master
        operator: Exists
      topologySpreadConstraints:
      - labelSelector:
          matchLabels:
            app.kubernetes.io/name: machineguard
        matchLabelKeys:
        - pod-template-hash
        maxSkew: 1
        nodeTaintsPolicy: Honor
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: DoNotSchedule
      volumes:
      - name: tls
        secret:
          secretName: machineguard-serving-cert
      {{- if eq .Values.cloud "aws" "openstack" "vsphere" }}
      - name: cloud
        projected:
          sources:
          - configMap:
              name: machineguard-trusted-ca
              optional: true
          - configMap:
              name: machineguard-cloud-ca
              optional: true
          - secret:
              name: machineguard-cloud-credentials
              optional: true
      {{- end }}
      {{- if eq .Values.cloud "aws" }}
      - name: web-identity
        projected:
          sources:
          - serviceAccountToken:
              audience: openshift
              expirationSeconds: 3600
              path: token
      {{- end }}
