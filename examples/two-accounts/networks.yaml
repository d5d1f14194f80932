apiVersion: ec2.aws.upbound.io/v1beta1
kind: VPC
metadata:
  name: staging
spec:
  providerConfigRef:
    name: staging
  forProvider:
    region: eu-central-1
    cidrBlock: 10.1.0.0/16
    tags:
      Name: staging
---
apiVersion: ec2.aws.upbound.io/v1beta1
kind: VPC
metadata:
  name: production
spec:
  providerConfigRef:
    name: production
  forProvider:
    region: eu-central-1
    cidrBlock: 10.2.0.0/16
    tags:
      Name: production
