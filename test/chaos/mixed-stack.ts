// The mixed stack. Each generation has new names, so only a planned replacement creates a resource twice.
import { aws, database, externalName, role, subnet, vpc, withAnnotations } from '../support/manifests.ts';

/** Every name has this form, and shows in its object's create call and in the object itself. */
export const namePattern = /\bg\d+[a-z]+\d\b/;

/** A route has no name, but its destination is its own. */
export const getRouteName = (destination) => destination.replace(/^172\.(\d+)\.(\d+)\.0\/24$/, 'g$1route$2');

/** The resources that `isReplaced` replaces, all create-first. `gateway2` is updated in place, to the new VPC. */
export function listReplacedNames(generation) {
  return ['vpc2', 'subnet4', 'table2', 'role1', 'inline1', 'setting1'].map((name) => `g${generation}${name}`);
}

/** Each resource with tags or a value holds `revision`. `isReplaced` changes a VPC's range and two external names. */
export function buildMixedStack(generation, revision, { isReplaced = false } = {}) {
  const getName = (kind, index) => `g${generation}${kind}${index}`;
  const ref = (kind, index) => ({ name: getName(kind, index) });
  const buildMany = (count, kind, build) =>
    Array.from({ length: count }, (_, index) => build(getName(kind, index), index));
  const tags = (name) => ({ tags: { Name: name, revision } });
  const renameSecond = (name, index) => (isReplaced && index === 1 ? externalName(`${name}-new`) : {});
  // Without the annotation, a type that has no tags and an unknown ID is deleted first.
  const createFirst = withAnnotations({ 'sailplane.io/replace-order': 'create-first' });
  const policy = JSON.stringify({
    Version: '2012-10-17',
    Statement: [{ Effect: 'Allow', Action: 's3:GetObject', Resource: '*' }],
  });
  const databaseFields = {
    allocatedStorage: revision === 'first' ? 20 : 30,
    applyImmediately: true,
    skipFinalSnapshot: true,
  };
  return [
    ...buildMany(3, 'vpc', (name, i) =>
      vpc(name, { cidrBlock: `10.0.0.0/${isReplaced && i === 2 ? 17 : 16}`, enableDnsHostnames: true, ...tags(name) }),
    ),
    ...buildMany(5, 'subnet', (name, i) =>
      subnet(name, getName('vpc', i < 4 ? i % 2 : 2), { cidrBlock: `10.0.${i}.0/24`, ...tags(name) }),
    ),
    ...buildMany(2, 'firewall', (name, i) =>
      aws('ec2/SecurityGroup', name, { name, description: 'chaos', vpcIdRef: ref('vpc', i), ...tags(name) }),
    ),
    ...buildMany(3, 'gateway', (name, i) =>
      aws('ec2/InternetGateway', name, { vpcIdRef: ref('vpc', i), ...tags(name) }),
    ),
    ...buildMany(3, 'table', (name, i) => aws('ec2/RouteTable', name, { vpcIdRef: ref('vpc', i), ...tags(name) })),
    ...buildMany(2, 'route', (name, i) =>
      aws('ec2/Route', name, {
        destinationCidrBlock: `172.${generation}.${i}.0/24`,
        routeTableIdRef: ref('table', i),
        gatewayIdRef: ref('gateway', i),
      }),
    ),
    ...buildMany(2, 'files', (name) => aws('efs/FileSystem', name, tags(name))),
    ...buildMany(2, 'role', (name, i) => role(name, tags(name), renameSecond(name, i))),
    ...buildMany(2, 'inline', (name, i) =>
      aws('iam/RolePolicy', name, { policy, roleRef: ref('role', i) }, createFirst),
    ),
    ...buildMany(1, 'team', (name) => aws('iam/Group', name)),
    ...buildMany(2, 'user', (name) => aws('iam/User', name, tags(name))),
    ...buildMany(2, 'key', (name, i) => aws('iam/AccessKey', name, { userRef: ref('user', i) })),
    ...buildMany(2, 'policy', (name) => aws('iam/Policy', name, { policy, ...tags(name) })),
    ...buildMany(2, 'setting', (name, i) =>
      aws('ssm/Parameter', name, { type: 'String', insecureValue: revision }, renameSecond(name, i)),
    ),
    // Only one, as moto gives every database the same resource ID.
    ...buildMany(1, 'database', (name) =>
      database(
        name,
        { ...databaseFields, ...tags(name) },
        {
          spec: { writeConnectionSecretToRef: { namespace: 'apps', name } },
        },
      ),
    ),
  ];
}
