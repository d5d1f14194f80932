apiVersion: sqs.aws.upbound.io/v1beta1
kind: Queue
metadata:
  name: production-jobs
spec:
  forProvider:
    region: eu-central-1
    name: production-jobs
    messageRetentionSeconds: 1209600
