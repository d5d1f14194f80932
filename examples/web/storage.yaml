apiVersion: efs.aws.upbound.io/v1beta1
kind: FileSystem
metadata:
  name: uploads
spec:
  forProvider:
    region: eu-central-1
    encrypted: true
    tags:
      Name: uploads
