apiVersion: ec2.aws.upbound.io/v1beta1
kind: Subnet
metadata:
  name: staging
spec:
  forProvider:
    region: eu-central-1
    availabilityZone: eu-central-1a
    cidrBlock: 10.30.1.0/24
    # Found in the stack "network", which this one uses.
    vpcIdRef:
      name: shared
