apiVersion: ec2.aws.upbound.io/v1beta1
kind: VPC
metadata:
  name: web
spec:
  forProvider:
    region: eu-central-1
    cidrBlock: 10.20.0.0/16
    enableDnsHostnames: true
    tags:
      Name: web
---
apiVersion: ec2.aws.upbound.io/v1beta1
kind: Subnet
metadata:
  name: web-a
  labels:
    tier: web
spec:
  forProvider:
    region: eu-central-1
    availabilityZone: eu-central-1a
    cidrBlock: 10.20.1.0/24
    vpcIdRef:
      name: web
---
apiVersion: ec2.aws.upbound.io/v1beta1
kind: Subnet
metadata:
  name: web-b
  labels:
    tier: web
spec:
  forProvider:
    region: eu-central-1
    availabilityZone: eu-central-1b
    cidrBlock: 10.20.2.0/24
    vpcIdRef:
      name: web
---
apiVersion: ec2.aws.upbound.io/v1beta1
kind: SecurityGroup
metadata:
  name: web
spec:
  forProvider:
    region: eu-central-1
    name: web
    description: The web load balancer
    vpcIdRef:
      name: web
