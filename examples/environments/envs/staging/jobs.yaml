apiVersion: sqs.aws.upbound.io/v1beta1
kind: Queue
metadata:
  name: staging-jobs
spec:
  forProvider:
    region: eu-central-1
    name: staging-jobs
    messageRetentionSeconds: 3600
