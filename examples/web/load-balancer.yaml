apiVersion: elbv2.aws.upbound.io/v1beta1
kind: LB
metadata:
  name: web
spec:
  forProvider:
    region: eu-central-1
    name: web
    internal: true
    loadBalancerType: application
    securityGroupRefs:
      - name: web
    subnetSelector:
      matchLabels:
        tier: web
---
apiVersion: elbv2.aws.upbound.io/v1beta1
kind: LBTargetGroup
metadata:
  name: web
spec:
  forProvider:
    region: eu-central-1
    name: web
    port: 8080
    protocol: HTTP
    targetType: ip
    vpcIdRef:
      name: web
---
apiVersion: elbv2.aws.upbound.io/v1beta1
kind: LBListener
metadata:
  name: web
spec:
  forProvider:
    region: eu-central-1
    port: 80
    protocol: HTTP
    loadBalancerArnRef:
      name: web
    defaultAction:
      - type: forward
        targetGroupArnRef:
          name: web
