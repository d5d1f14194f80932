apiVersion: sqs.aws.upbound.io/v1beta1
kind: Queue
metadata:
  name: orders
spec:
  forProvider:
    region: eu-central-1
    name: orders
    messageRetentionSeconds: 86400
    visibilityTimeoutSeconds: 60
    tags:
      team: checkout
