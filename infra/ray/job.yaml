# A study on eight GPUs under the KubeRay operator; see docs/cluster.md. Replace REGISTRY and BUCKET, then:
#   kubectl create secret generic xaigate-store --from-env-file=store.env        # AWS_ACCESS_KEY_ID and so on
#   kubectl create secret generic xaigate-tracking --from-env-file=tracking.env  # MLFLOW_TRACKING_URI and its login
#   kubectl apply -f infra/ray/job.yaml
# The claim xaigate-project holds the project folder with its data. Only the head mounts it.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: xaigate-study
spec:
  entrypoint: >-
    cd /project && xaigate run chest-xray data.root=data device=cuda
    executor=ray ray.address=auto ray.store=s3://BUCKET/xaigate ray.gpus=0.5 ray.scratch=/scratch ray.wait=1800
  shutdownAfterJobFinishes: true
  backoffLimit: 2  # a new head goes on from the project folder and the store
  rayClusterSpec:
    headGroupSpec:
      rayStartParams:
        num-cpus: "0"  # its cores are the driver's
        disable-usage-stats: "true"
      template:
        metadata:
          labels: {app: xaigate-study}
        spec:
          securityContext: {fsGroup: 1000}
          containers:
            - name: head
              image: REGISTRY/xaigate-ray
              envFrom:
                - secretRef: {name: xaigate-store}
                - secretRef: {name: xaigate-tracking}
              env:
                # Ray reports once that usage statistics are off. This keeps that report in the pod.
                - {name: RAY_USAGE_STATS_REPORT_URL, value: "http://127.0.0.1:9"}
              resources:
                limits: {cpu: 4, memory: 16Gi}
              volumeMounts:
                - {name: project, mountPath: /project}
                - {name: provider, mountPath: /home/xaigate/ray_bootstrap_config.yaml, subPath: provider.yaml}
          volumes:
            - {name: project, persistentVolumeClaim: {claimName: xaigate-project}}
            - {name: provider, configMap: {name: xaigate-ray-provider}}
    workerGroupSpecs:
      - groupName: gpu
        replicas: 8
        minReplicas: 8
        maxReplicas: 8
        rayStartParams: {}
        template:
          metadata:
            labels: {app: xaigate-study}
          spec:
            containers:
              - name: worker
                image: REGISTRY/xaigate-ray
                envFrom:
                  - secretRef: {name: xaigate-store}
                resources:
                  limits: {cpu: 8, memory: 32Gi, nvidia.com/gpu: 1}
                volumeMounts:
                  - {name: scratch, mountPath: /scratch}
            volumes:
              - {name: scratch, emptyDir: {}}
  submitterPodTemplate:
    metadata:
      labels: {app: xaigate-study}
    spec:
      restartPolicy: Never
      containers:
        - {name: submitter, image: REGISTRY/xaigate-ray}
---
# Told no provider, Ray's dashboard asks three clouds' metadata addresses where it is.
apiVersion: v1
kind: ConfigMap
metadata:
  name: xaigate-ray-provider
data:
  provider.yaml: "provider: {type: kuberay}"
---
# Whoever reaches Ray's ports can run code there. Let in only the job's own pods and the operator.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: xaigate-study
spec:
  podSelector:
    matchLabels: {app: xaigate-study}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {app: xaigate-study}
        - namespaceSelector: {}
          podSelector:
            matchLabels: {app.kubernetes.io/name: kuberay-operator}
