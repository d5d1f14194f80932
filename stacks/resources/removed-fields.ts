/**
 * Fields of Crossplane's CRDs that the Terraform provider has since removed, or made read-only. An entry applies only
 * where the schema has no such argument, so a manifest on an older provider release is not affected.
 */
import { getLastSegment } from '../../model/attribute-path.ts';
import { Field } from '../yaml/field.ts';

export interface RemovedField {
  /** The values, besides an empty one, that give the same object as omitting the field. `parent` holds the field. */
  noOp?: 'any' | string | number | boolean | ((field: Field, parent: Field) => boolean);
  /** What to use for any other value. Absent when the cloud has retired the feature. */
  replacement?: string;
}

const anyValue: RemovedField = { noOp: 'any' };
const onlyFalse: RemovedField = { noOp: false };
const onlyEmpty: RemovedField = {};

function replaceWith(replacement: string, noOp?: RemovedField['noOp']): RemovedField {
  return { replacement, noOp };
}

/** Matches a block, or a list of one, whose `name` is false. */
function matchDisabledBlock(name: string): (field: Field) => boolean {
  return (field) => (field.readItems()[0] ?? field).get(name).readBoolean() === false;
}

function prefixKeys(prefixes: string[], fields: Record<string, RemovedField>): Record<string, RemovedField> {
  return Object.fromEntries(
    prefixes.flatMap((prefix) => Object.entries(fields).map(([name, field]) => [`${prefix}.${name}`, field])),
  );
}

const classicLink = { enableClassiclink: onlyFalse, enableClassiclinkDnsSupport: onlyFalse };
const peeringClassicLink = prefixKeys(['accepter', 'requester'], {
  allowClassicLinkToRemoteVpc: onlyFalse,
  allowVpcToRemoteClassicLink: onlyFalse,
});
const cpuOptions = {
  cpuCoreCount: replaceWith('cpuOptions.coreCount'),
  cpuThreadsPerCore: replaceWith('cpuOptions.threadsPerCore'),
};
const budgetFilter = { 'filter.not': onlyEmpty };
const diskEncryption = { 'encryption_settings.enabled': replaceWith('no encryptionSettings block', true) };
const remediation = { policyDefinitionId: replaceWith('policyDefinitionReferenceId') };
const nodePool = { customCaTrustEnabled: onlyFalse, messageOfTheDay: onlyEmpty };
const scaleSet = {
  galleryApplications: replaceWith('galleryApplication'),
  terminateNotification: replaceWith('terminationNotification', matchDisabledBlock('enabled')),
};
const autoHeal = {
  'site_config.autoHealEnabled': replaceWith(
    'the presence of autoHealSetting',
    (field, parent) => field.readBoolean() === !isEmpty(parent.get('autoHealSetting')),
  ),
  'site_config.auto_heal_setting.trigger.slow_request.path': replaceWith('slowRequestWithPath'),
  'site_config.auto_heal_setting.trigger.status_code.win32Status': replaceWith('win32StatusCode'),
};
const linuxWebApp = {
  ...autoHeal,
  'site_config.application_stack.dockerImage': replaceWith('dockerImageName and dockerRegistryUrl'),
  'site_config.application_stack.dockerImageTag': replaceWith('dockerImageName'),
};
const windowsWebApp = {
  ...autoHeal,
  'site_config.application_stack.dockerContainerName': replaceWith('dockerImageName'),
  'site_config.application_stack.dockerContainerRegistry': replaceWith('dockerRegistryUrl'),
  'site_config.application_stack.dockerContainerTag': replaceWith('dockerImageName'),
  'site_config.application_stack.pythonVersion': replaceWith('python'),
};

/** By Terraform type, then by the Terraform path of the parent block and the field's name in a manifest. */
export const removedFields: Record<string, Record<string, RemovedField>> = {
  aws_api_gateway_account: { resetOnDelete: replaceWith('spec.deletionPolicy', true) },
  aws_api_gateway_deployment: {
    canarySettings: replaceWith('a Stage'),
    stageDescription: replaceWith('a Stage'),
    stageName: replaceWith('a Stage'),
  },
  aws_appflow_flow: { 'source_flow_config.source_connector_properties.sapo_data.object': replaceWith('objectPath') },
  aws_autoscaling_attachment: { albTargetGroupArn: replaceWith('lbTargetGroupArn') },
  aws_autoscaling_group: { tags: replaceWith('tag') },
  aws_batch_job_queue: { computeEnvironments: replaceWith('computeEnvironmentOrder') },
  aws_budgets_budget: { costFilters: replaceWith('costFilter') },
  aws_cloudfront_response_headers_policy: { etag: anyValue },
  aws_db_instance: { securityGroupNames: replaceWith('vpcSecurityGroupIds') },
  aws_default_vpc: classicLink,
  aws_dms_endpoint: { s3Settings: replaceWith('an S3Endpoint') },
  aws_dx_gateway_association: { vpnGatewayId: replaceWith('associatedGatewayId') },
  aws_ecs_cluster: { defaultCapacityProviderStrategy: replaceWith('a ClusterCapacityProviders') },
  aws_ecs_task_definition: { inferenceAccelerator: onlyEmpty },
  aws_eip: { vpc: replaceWith('domain', true) },
  aws_eks_addon: { resolveConflicts: replaceWith('resolveConflictsOnCreate and resolveConflictsOnUpdate', 'NONE') },
  aws_elasticache_cluster: { securityGroupNames: replaceWith('securityGroupIds') },
  aws_elasticache_user: { arn: anyValue },
  aws_elasticache_user_group: { arn: anyValue },
  aws_flow_log: { logGroupName: replaceWith('logDestination') },
  aws_instance: cpuOptions,
  aws_kinesis_firehose_delivery_stream: {
    s3Configuration: replaceWith("extendedS3Configuration, or the s3Configuration in the destination's block"),
    ...prefixKeys(
      [
        'extended_s3_configuration',
        'extended_s3_configuration.s3_backup_configuration',
        'redshift_configuration.s3_backup_configuration',
      ],
      { bufferInterval: replaceWith('bufferingInterval', 300), bufferSize: replaceWith('bufferingSize', 5) },
    ),
  },
  aws_launch_configuration: { vpcClassicLinkId: onlyEmpty, vpcClassicLinkSecurityGroups: onlyEmpty },
  aws_launch_template: { elasticGpuSpecifications: onlyEmpty, elasticInferenceAccelerator: onlyEmpty },
  aws_medialive_channel: {
    ...prefixKeys(['encoder_settings.output_groups'], {
      'output_group_settings.ms_smooth_group_settings.audioOnlyTimecodecControl':
        replaceWith('audioOnlyTimecodeControl'),
      'outputs.output_settings.rtmp_output_settings.certficateMode': replaceWith('certificateMode'),
    }),
    ...prefixKeys(['input_attachments.input_settings'], {
      'audio_selector.selector_settings.audio_track_selection.track': replaceWith('tracks'),
      'caption_selector.selector_settings.dvbTdtSettings': replaceWith('dvbSubSourceSettings'),
      'caption_selector.selector_settings.embedded_source_settings.source608TrackNumber': anyValue,
    }),
  },
  aws_msk_cluster: { 'broker_node_group_info.ebsVolumeSize': replaceWith('storageInfo.ebsStorageInfo.volumeSize') },
  aws_networkmanager_core_network: {
    basePolicyRegion: replaceWith('basePolicyRegions'),
    policyDocument: replaceWith('the type aws_networkmanager_core_network_policy_attachment'),
  },
  aws_redshift_cluster: {
    clusterPublicKey: anyValue,
    clusterRevisionNumber: anyValue,
    clusterSecurityGroups: replaceWith('vpcSecurityGroupIds'),
    endpoint: anyValue,
    logging: replaceWith('the type aws_redshift_logging', matchDisabledBlock('enable')),
    snapshotCopy: replaceWith('the type aws_redshift_snapshot_copy'),
  },
  aws_route: { instanceId: replaceWith('networkInterfaceId') },
  aws_sagemaker_notebook_instance: { acceleratorTypes: replaceWith('instanceType') },
  aws_spot_instance_request: {
    ...cpuOptions,
    blockDurationMinutes: { noOp: 0 },
    'network_interface.networkCardIndex': { noOp: 0 },
  },
  aws_ssm_association: { instanceId: replaceWith('targets') },
  aws_vpc: classicLink,
  aws_vpc_peering_connection_accepter: peeringClassicLink,
  aws_vpc_peering_connection_options: peeringClassicLink,

  google_alloydb_cluster: { network: replaceWith('networkConfig.network') },
  google_apigee_keystores_aliases_key_cert_file: { certsInfo: anyValue },
  google_bigquery_reservation: { multiRegionAuxiliary: onlyFalse },
  google_bigquery_table: { allowResourceTagsOnDeletion: replaceWith('deletionProtection', true) },
  google_cloud_run_v2_job: { 'template.template.containers.livenessProbe': onlyEmpty },
  google_cloudfunctions2_function: { 'service_config.service': anyValue },
  google_compute_instance_from_template: { 'attached_disk.diskEncryptionKeySha256': anyValue },
  google_compute_managed_ssl_certificate: { certificateId: anyValue },
  google_compute_node_group: { size: replaceWith('initialSize') },
  google_compute_subnetwork: { enableFlowLogs: replaceWith('logConfig', false) },
  google_container_cluster: {
    enableBinaryAuthorization: replaceWith('binaryAuthorization.evaluationMode', false),
    'monitoring_config.advanced_datapath_observability_config.relayMode': replaceWith('enableRelay', 'DISABLED'),
  },
  google_eventarc_trigger: { 'destination.cloudFunction': replaceWith('the eventTrigger of the Function') },
  google_project: { skipDelete: replaceWith('forProvider.deletionPolicy', false) },
  google_redis_cluster: { allowFewerZonesDeployment: onlyFalse },
  google_redis_instance: { maintenanceSchedule: anyValue },
  google_secret_manager_secret: { 'replication.automatic': replaceWith('auto', false) },
  google_sql_database_instance: { 'settings.ip_configuration.requireSsl': replaceWith('sslMode', false) },
  google_storage_bucket: {
    'lifecycle_rule.condition.noAge': replaceWith(
      'age and sendAgeIfZero',
      (field, parent) => field.readBoolean() === !parent.get('age').readNumber(),
    ),
  },

  azurerm_api_management: { policy: replaceWith('a Policy') },
  azurerm_api_management_api: { soapPassThrough: replaceWith('apiType', false) },
  azurerm_attestation_provider: { policy: replaceWith('the fields that end in PolicyBase64') },
  azurerm_bot_channel_web_chat: { siteNames: replaceWith('site') },
  azurerm_bot_channels_registration: { isolatedNetworkEnabled: replaceWith('publicNetworkAccessEnabled', false) },
  azurerm_bot_connection: { tags: anyValue },
  azurerm_cdn_frontdoor_origin: { healthProbesEnabled: replaceWith('enabled', true) },
  azurerm_cognitive_deployment: { scale: replaceWith('sku') },
  azurerm_consumption_budget_management_group: budgetFilter,
  azurerm_consumption_budget_resource_group: budgetFilter,
  azurerm_consumption_budget_subscription: budgetFilter,
  azurerm_container_app: { 'ingress.customDomain': replaceWith('a CustomDomain') },
  azurerm_container_registry: {
    'encryption.enabled': replaceWith('no encryption block', true),
    'network_rule_set.virtualNetwork': replaceWith('a PrivateEndpoint'),
    retentionPolicy: replaceWith('retentionPolicyInDays', matchDisabledBlock('enabled')),
    trustPolicy: replaceWith('trustPolicyEnabled', matchDisabledBlock('enabled')),
  },
  azurerm_cosmosdb_sql_container: { partitionKeyPath: replaceWith('partitionKeyPaths') },
  azurerm_data_protection_backup_policy_blob_storage: {
    retentionDuration: replaceWith('operationalDefaultRetentionDuration'),
  },
  azurerm_dev_test_lab: { storageType: anyValue },
  azurerm_dns_zone: { 'soa_record.hostName': anyValue },
  // Azure makes a namespace zone-redundant wherever the region has zones.
  azurerm_eventhub_namespace: { zoneRedundant: anyValue },
  azurerm_servicebus_namespace: { zoneRedundant: anyValue },
  azurerm_hdinsight_interactive_query_cluster: { 'roles.worker_node.autoscale.capacity': replaceWith('recurrence') },
  azurerm_hdinsight_kafka_cluster: { 'roles.kafka_management_node.username': anyValue },
  azurerm_kubernetes_cluster: {
    apiServerAuthorizedIpRanges: replaceWith('apiServerAccessProfile.authorizedIpRanges'),
    automaticChannelUpgrade: replaceWith('automaticUpgradeChannel'),
    enablePodSecurityPolicy: onlyFalse,
    nodeOsChannelUpgrade: replaceWith('nodeOsUpgradeChannel', 'NodeImage'),
    publicNetworkAccessEnabled: replaceWith('privateClusterEnabled', true),
    'api_server_access_profile.vnetIntegrationEnabled': replaceWith('virtualNetworkIntegrationEnabled', false),
    ...prefixKeys(['azure_active_directory_role_based_access_control'], {
      clientAppId: onlyEmpty,
      managed: { noOp: true },
      serverAppId: onlyEmpty,
      serverAppSecret: onlyEmpty,
    }),
    ...prefixKeys(['default_node_pool'], { ...nodePool, nodeTaints: replaceWith('onlyCriticalAddonsEnabled') }),
    'network_profile.dockerBridgeCidr': anyValue,
    'network_profile.ebpfDataPlane': replaceWith('networkDataPlane'),
    'network_profile.outboundIpAddressIds': replaceWith('loadBalancerProfile.outboundIpAddressIds'),
    'network_profile.outboundIpPrefixIds': replaceWith('loadBalancerProfile.outboundIpPrefixIds'),
    'storage_profile.diskDriverVersion': { noOp: 'v1' },
    'web_app_routing.dnsZoneId': replaceWith('dnsZoneIds'),
  },
  azurerm_kubernetes_cluster_node_pool: nodePool,
  azurerm_kusto_cluster: { engine: { noOp: 'V3' } },
  azurerm_linux_virtual_machine_scale_set: scaleSet,
  azurerm_linux_web_app: linuxWebApp,
  azurerm_linux_web_app_slot: linuxWebApp,
  azurerm_machine_learning_compute_instance: { location: anyValue },
  azurerm_machine_learning_workspace: {
    publicAccessBehindVirtualNetworkEnabled: replaceWith('publicNetworkAccessEnabled', true),
  },
  azurerm_managed_disk: diskEncryption,
  azurerm_monitor_action_group: { 'event_hub_receiver.eventHubId': replaceWith('eventHubName and eventHubNamespace') },
  azurerm_monitor_diagnostic_setting: { log: replaceWith('enabledLog') },
  // The cluster's ID holds the resource group.
  azurerm_redis_enterprise_database: { resourceGroupName: anyValue },
  azurerm_resource_policy_remediation: remediation,
  azurerm_route_table: { disableBgpRoutePropagation: replaceWith('bgpRoutePropagationEnabled', false) },
  azurerm_sentinel_automation_rule: { condition: replaceWith('conditionJson') },
  azurerm_sentinel_log_analytics_workspace_onboarding: {
    resourceGroupName: replaceWith('workspaceId'),
    workspaceName: replaceWith('workspaceId'),
  },
  azurerm_snapshot: diskEncryption,
  azurerm_storage_share_directory: {
    shareName: replaceWith('storageShareUrl'),
    storageAccountName: replaceWith('storageShareUrl'),
  },
  azurerm_storage_table_entity: {
    storageAccountName: replaceWith('storageTableId'),
    tableName: replaceWith('storageTableId'),
  },
  // `enforce…: true` meant that the policies are disabled.
  azurerm_subnet: {
    enforcePrivateLinkEndpointNetworkPolicies: replaceWith('privateEndpointNetworkPolicies', true),
    enforcePrivateLinkServiceNetworkPolicies: replaceWith('privateLinkServiceNetworkPoliciesEnabled', false),
    privateEndpointNetworkPoliciesEnabled: replaceWith('privateEndpointNetworkPolicies', false),
  },
  azurerm_subscription_policy_remediation: remediation,
  azurerm_synapse_workspace: {
    aadAdmin: replaceWith('a WorkspaceAADAdmin'),
    sqlAadAdmin: replaceWith('a WorkspaceSQLAADAdmin'),
  },
  azurerm_web_application_firewall_policy: {
    'managed_rules.managed_rule_set.rule_group_override.disabledRules': replaceWith('rule'),
  },
  azurerm_windows_virtual_machine_scale_set: { ...scaleSet, scaleInPolicy: replaceWith('scaleIn.rule', 'Default') },
  azurerm_windows_web_app: windowsWebApp,
  azurerm_windows_web_app_slot: windowsWebApp,
};

/** `path` is a key of `removedFields`, or the Ref, Selector or SecretRef of one. */
export function findRemovedField(type: string, path: string): RemovedField | undefined {
  const fields = new Map(Object.entries(removedFields[type] ?? {}));
  return fields.get(path) ?? fields.get(path.replace(/(SecretRef|Refs?|Selector)$/, ''));
}

/** The names of the removed fields in the block at `parent`. */
export function listRemovedFields(type: string, parent: string): string[] {
  const paths = Object.keys(removedFields[type] ?? {});
  return paths.filter((path) => path.slice(0, Math.max(0, path.lastIndexOf('.'))) === parent).map(getLastSegment);
}

/** An empty mapping is not empty here: as a Selector or a block, it has a meaning. */
function isEmpty({ node }: Field): boolean {
  if (node.kind === 'scalar') return node.text === '';
  return node.kind === 'null' || (node.kind === 'list' && node.items.length === 0);
}

/** Whether omitting the field results in the same object as its value. */
export function isNoOp({ noOp }: RemovedField, original: Field, originalParent: Field): boolean {
  // Separate Fields discard type errors: a value of the wrong type is just not a no-op.
  const [field, parent] = [new Field(original.node, original.file), new Field(originalParent.node, original.file)];
  if (noOp === 'any' || isEmpty(field)) return true;
  if (typeof noOp === 'function') return noOp(field, parent);
  if (typeof noOp === 'boolean') return field.readBoolean() === noOp;
  return noOp !== undefined && field.readString() === String(noOp);
}
