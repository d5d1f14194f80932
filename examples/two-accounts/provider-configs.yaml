# Each ProviderConfig starts from the usual credentials and assumes a role in its own account.
apiVersion: aws.upbound.io/v1beta1
kind: ProviderConfig
metadata:
  name: staging
spec:
  credentials:
    source: None
  assumeRoleChain:
    - roleARN: arn:aws:iam::111111111111:role/deployer
---
apiVersion: aws.upbound.io/v1beta1
kind: ProviderConfig
metadata:
  name: production
spec:
  credentials:
    source: None
  assumeRoleChain:
    - roleARN: arn:aws:iam::222222222222:role/deployer
