/** Tag keys that the AWS provider neither sends nor reads. In a configuration, they would cause permanent drift. */

/** Arguments that tag an object. Tags in a filter are not here: to drop one would widen the filter. */
const tagArguments = new Set([
  'tags',
  'tag',
  'volume_tags',
  'final_backup_tags',
  'root_block_device.tags',
  'ebs_block_device.tags',
  'tag_specifications.tags',
]);

/** Types whose `tags` or `tag` select other objects, or are the whole object. */
const excludedTypes = new Set(['aws_inspector_resource_group', 'aws_autoscaling_group_tag']);

/** Describes the reserved keys that `key` is one of. `dotted` is the Terraform path of the tags, with no indices. */
export function findIgnoredTagRule(type: string, dotted: string, key: string): string | undefined {
  if (!type.startsWith('aws_') || !tagArguments.has(dotted) || excludedTypes.has(type)) return undefined;
  const isBeanstalk = type.startsWith('aws_elastic_beanstalk_');
  if (isBeanstalk && key === 'Name') return 'the key "Name" of an Elastic Beanstalk resource';
  const prefix = [
    'aws:',
    ...(isBeanstalk ? ['elasticbeanstalk:'] : []),
    ...(type.startsWith('aws_serverlessapplicationrepository_') ? ['serverlessrepo:'] : []),
  ].find((candidate) => key.startsWith(candidate));
  return prefix && `keys that start with "${prefix}"`;
}
