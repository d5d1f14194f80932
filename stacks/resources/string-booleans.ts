/** Booleans that a provider declares as strings, so that they can be unset. The schema does not distinguish them from text. */
import { Field } from '../yaml/field.ts';

const ebsFlags = ['delete_on_termination', 'encrypted'];
const targetGroupFlags = ['preserve_client_ip', 'load_balancing_cross_zone_enabled'];
const kubeletFlags = ['insecure_kubelet_readonly_port_enabled'];

/** By Terraform type: the names, at any depth, of the arguments that take `true` and `false`. */
export const lowerCaseBooleans: Record<string, string[]> = {
  aws_accessanalyzer_archive_rule: ['exists'],
  aws_alb_target_group: targetGroupFlags,
  aws_cloudtrail_event_data_store: ['suspend'],
  aws_docdb_cluster_instance: ['certificate_rotation_restart'],
  aws_elasticache_cluster: ['auto_minor_version_upgrade'],
  aws_elasticache_replication_group: ['at_rest_encryption_enabled', 'auto_minor_version_upgrade'],
  aws_elastictranscoder_preset: ['fixed_gop'],
  aws_evidently_feature: ['bool_value'],
  aws_imagebuilder_container_recipe: ebsFlags,
  aws_imagebuilder_image_recipe: ebsFlags,
  aws_launch_template: [
    ...ebsFlags,
    'associate_carrier_ip_address',
    'associate_public_ip_address',
    'ebs_optimized',
    'primary_ipv6',
  ],
  aws_lb_target_group: targetGroupFlags,
  aws_mq_broker: ['audit'],
  aws_networkfirewall_firewall_policy: ['deep_threat_inspection'],
  aws_redshift_cluster: ['encrypted'],
  aws_spot_fleet_request: ['terminate_instances_on_delete'],
};

/** The same for `TRUE` and `FALSE`. */
export const upperCaseBooleans: Record<string, string[]> = {
  aws_glue_resource_policy: ['enable_hybrid'],
  google_compute_packet_mirroring: ['enable'],
  google_container_cluster: kubeletFlags,
  google_container_node_pool: kubeletFlags,
};

/** Any YAML boolean in the provider's spelling. Undefined for another argument, and for a value that is no boolean. */
export function readStringBoolean(type: string, name: string, { node, file }: Field): string | undefined {
  const isUpperCase = upperCaseBooleans[type]?.includes(name);
  if (!isUpperCase && !lowerCaseBooleans[type]?.includes(name)) return undefined;
  // A separate Field discards the type error, as the provider validates any other text.
  const text = new Field(node, file).readBoolean()?.toString();
  return isUpperCase ? text?.toUpperCase() : text;
}
