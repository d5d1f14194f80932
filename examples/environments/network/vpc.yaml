apiVersion: ec2.aws.upbound.io/v1beta1
kind: VPC
metadata:
  name: shared
spec:
  forProvider:
    region: eu-central-1
    cidrBlock: 10.30.0.0/16
    tags:
      Name: shared
