import { readdirSync, readFileSync } from 'node:fs';
import { createEngine } from '../../engine/engine.ts';
import { listCatalogKinds } from '../../stacks/catalog/catalog.ts';
import { isStatefulType } from '../../stacks/resources/stateful-types.ts';
import { resolveEngineOptions } from '../../toolchain/engine-options.ts';
import { pinnedVersions } from '../../toolchain/programs.js';

const dataDirectory = 'stacks/catalog/data';
const readLines = () => readFileSync(`${dataDirectory}/type-classes.txt`, 'utf8').trimEnd().split('\n');
const listClassifiedTypes = () => readLines().map((line) => line.split(' ')[0]);
const splitNames = (text) => text.split(/\s+/);

test('every catalog type is classified', () => {
  const classified = new Set(listClassifiedTypes());
  const types = readdirSync(dataDirectory)
    .filter((file) => file.endsWith('.kinds'))
    .flatMap((file) => listCatalogKinds(file.replace('.kinds', '')).map(({ type }) => type));
  expect(types.length).toBeGreaterThan(2500);
  expect(types.filter((type) => !classified.has(type))).toEqual([]);
});

test.each(['random', 'tls', 'time'])('every type of the %s provider is classified', async (provider) => {
  const engine = createEngine(resolveEngineOptions());
  const release = { source: `hashicorp/${provider}`, version: pinnedVersions[`terraform-provider-${provider}`] };
  const { resourceTypes } = await engine.schema(release).finally(() => engine.close());
  expect(listClassifiedTypes()).toEqual(expect.arrayContaining(resourceTypes));
});

test('each type has exactly one valid class, and the lines are sorted', () => {
  expect(readLines().filter((line) => !/^[a-z\d_]+ state(ful|less)$/.test(line))).toEqual([]);
  const types = listClassifiedTypes();
  expect(types.filter((type, index) => index > 0 && type <= types[index - 1])).toEqual([]);
});

test('a type that is not classified is stateful', () => {
  expect(
    splitNames('aws_future_setting cloudflare_record constructor').filter((type) => !isStatefulType(type)),
  ).toEqual([]);
});

test('data, backups, keys, identities, containers and allocated addresses are stateful', () => {
  const types = `aws_cloudformation_stack aws_db_snapshot_copy aws_dynamodb_table_replica azurerm_mongo_cluster
    aws_ami_copy aws_cloudwatch_log_stream aws_eip aws_iam_access_key aws_cognito_user aws_mwaa_environment
    google_service_account google_compute_address google_deployment_manager_deployment azurerm_backup_protected_vm
    azurerm_resource_group_template_deployment azurerm_user_assigned_identity alicloud_ecs_snapshot_group
    metal_reserved_ip_block random_password tls_private_key`;
  expect(splitNames(types).filter((type) => !isStatefulType(type))).toEqual([]);
});

test('roles, policies, attachments, networks and settings are stateless', () => {
  const types = `aws_iam_role aws_iam_policy aws_iam_role_policy_attachment aws_vpc aws_subnet aws_security_group aws_route
    aws_s3_bucket_versioning aws_sagemaker_code_repository aws_rds_cluster_instance google_project_iam_member
    google_compute_subnetwork azurerm_role_assignment azurerm_cdn_frontdoor_secret alicloud_vswitch metal_vlan
    random_pet time_offset`;
  expect(splitNames(types).filter(isStatefulType)).toEqual([]);
});
