import { existsSync } from 'node:fs';
import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { DiagnosticError } from '../../model/diagnostic-error.ts';
import { type DeploymentTarget, findListedRepository, getDeploymentNames } from '../../reconciler/deployment/names.ts';
import { type Deployment, parseDeployment } from '../../reconciler/deployment/settings.ts';
import { deploymentFileName } from '../../reconciler/deployment/settings-file-name.ts';
import { pinnedVersions } from '../../toolchain/programs.js';
import { getRepositoryName } from '../git.ts';
import { listSelfAndAncestors } from '../project-root.ts';
import { printNotice } from '../prompt.ts';

export async function readDeployment(file: string): Promise<Deployment> {
  if (existsSync(file)) return parseDeployment(await readFile(file, 'utf8'), file);
  throw new DiagnosticError({
    code: 'no-deployment',
    message: `There is no ${file}. Run \`sailplane init\`, or name the file with --settings.`,
  });
}

/** Writes a file that names the deployment at the top of a served repository's clone, unless one exists there. */
export async function writeDeploymentReference(deployment: Deployment): Promise<void> {
  const checkout = listSelfAndAncestors(process.cwd()).find((directory) => existsSync(join(directory, '.git')));
  if (!checkout || existsSync(join(checkout, deploymentFileName))) return;
  const repository = await getRepositoryName(checkout, process.env).catch(() => undefined);
  if (!repository || !findListedRepository(Object.keys(deployment.repositories), repository)) return;
  await writeFile(join(checkout, deploymentFileName), formatDeploymentReference(deployment), { flag: 'wx' });
  printNotice(
    `Wrote ${join(checkout, deploymentFileName)}. Commit it, so that the CLI finds this deployment's state in every clone.`,
  );
}

export function formatDeploymentReference({ name, account, region }: DeploymentTarget): string {
  return `# The deployment that keeps this repository's state. Its settings are elsewhere.
name: ${name}
account: "${account}"
region: ${region}
`;
}

export function createInitialSettings(account: string, region: string, repository: string): string {
  const { partition } = getDeploymentNames({ name: 'sailplane', account, region });
  return `# After a change, run \`sailplane deploy\`. docs/deploying.md describes every setting.
name: sailplane
account: "${account}"
region: ${region}

# The only providers that may run.
providers:
  hashicorp/aws: [${pinnedVersions['terraform-provider-aws']}]

repositories:
  ${repository}:
    # What a merge may do in this account. This policy leaves out IAM.
    applyPolicies: [arn:${partition}:iam::aws:policy/PowerUserAccess]
    # What IRSA or PodIdentity means in each ProviderConfig. {} is the repository's own role.
    identities:
      aws:
        default: {}
`;
}

export const initialRepositorySettings = `# Plans and scans, but never applies. Change this to "apply" once the plans look right.
mode: observe
`;
