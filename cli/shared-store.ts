/** Opens this repository's part of a deployment's bucket. */

import { readFile } from 'node:fs/promises';
import { HeadBucketCommand } from '@aws-sdk/client-s3';
import type { DiagnosticCode } from '../model/diagnostic-codes.ts';
import { DiagnosticError } from '../model/diagnostic-error.ts';
import { getLatestRevision } from '../reconciler/control.ts';
import { type DeploymentTarget, getDeploymentNames } from '../reconciler/deployment/names.ts';
import { type ClientConfig, getAwsClients } from '../state/aws/clients.ts';
import { openAwsStore } from '../state/aws.ts';
import { isSameName, openRepositoryRegistry, type RepositoryRecord } from '../state/repository-registry.ts';
import type { Store } from '../state/types.ts';
import { getRepositoryName, hasCommit } from './git.ts';

interface SharedStore {
  /** The storage name, which a rename on GitHub does not change. */
  repository: string;
  store: Store;
}

/**
 * Anyone who can open a pull request can edit `file`. So it supplies only a name, an account and a region, never an
 * endpoint, and the account must be both the caller's and the bucket owner's.
 */
export async function openNamedStore(root: string, file: string): Promise<SharedStore> {
  const [{ parseDeploymentTarget }, { getCallerAccount }] = await Promise.all([
    import('../reconciler/deployment/settings.ts'),
    import('./deployment/aws.ts'),
  ]);
  const createError = (code: DiagnosticCode, cause: string): DiagnosticError =>
    new DiagnosticError({
      code,
      message: `${cause} For a local state instead, set SAILPLANE_STATE_BUCKET=none.`,
      file,
      line: 1,
    });
  const text = await readFile(file, 'utf8').catch((error: NodeJS.ErrnoException) => {
    throw createError(
      'invalid-deployment',
      `This file names the deployment, but cannot be read (${error.code}). Restore it.`,
    );
  });
  const target = parseDeploymentTarget(text, file);
  const { bucket } = getDeploymentNames(target);
  const context = `This checkout's state is in the deployment ${target.name}, in account ${target.account} and ${target.region}.`;

  const account = await getCallerAccount(target.region).catch((error: Error) => {
    throw createError('no-credentials', `${context} ${error.message}`);
  });
  if (account !== target.account) {
    throw createError('wrong-account', `${context} Your credentials are for account ${account}. Set AWS_PROFILE.`);
  }
  const status = await getBucketStatus(target);
  if (status === 404) {
    throw createError(
      'no-deployment',
      `${context} Its bucket ${bucket} does not exist. Correct this file, or run \`sailplane init\`.`,
    );
  }
  if (status === 403) {
    throw createError(
      'bucket-refused',
      `${context} Its bucket ${bucket} belongs to another account, or your credentials may not list it. Correct this file, or set AWS_PROFILE.`,
    );
  }
  return openSharedStore(root, bucket, { region: target.region });
}

async function getBucketStatus(target: DeploymentTarget): Promise<number> {
  const command = new HeadBucketCommand({
    Bucket: getDeploymentNames(target).bucket,
    ExpectedBucketOwner: target.account,
  });
  try {
    await getAwsClients({ region: target.region }).s3.send(command);
    return 200;
  } catch (error) {
    const status = (error as { $metadata?: { httpStatusCode?: number } }).$metadata?.httpStatusCode;
    if (status === 403 || status === 404) return status;
    throw error;
  }
}

export async function openSharedStore(root: string, bucket: string, clientConfig?: ClientConfig): Promise<SharedStore> {
  const name = await getRepositoryName(root, process.env);
  const isExplicit = Boolean(process.env.SAILPLANE_REPOSITORY);
  const registry = openRepositoryRegistry(bucket, clientConfig);
  const openStore = (repository: string): SharedStore => ({
    repository,
    store: openAwsStore({ bucket, repository, clientConfig }),
  });
  const wasAppliedFromHere = async (storageName: string): Promise<boolean> => {
    const revision = await getLatestRevision(openStore(storageName).store);
    return revision !== undefined && hasCommit(root, revision.commit);
  };
  const storeByName = openStore(name);
  const [records, stackNames] = await Promise.all([registry.read(), storeByName.store.listStackNames()]);

  const [first, ...others] = findRecordsByName(records, name);
  if (first) {
    if (others.length === 0) return openStore(first.storageName);
    // The clone can be of the repository that has the name now, or of one that had it.
    const isCurrent = isSameName(first.name, name);
    if (isCurrent && (isExplicit || (await wasAppliedFromHere(first.storageName)))) return openStore(first.storageName);
    const choices = [first, ...others].map((record) => `${record.name} (ID ${record.id})`).join(', ');
    const message = `Several repositories have had the name ${name}: ${choices}. Set SAILPLANE_REPOSITORY to the current name of the one that ${root} is a clone of.`;
    throw new DiagnosticError({ code: 'ambiguous-repository', message });
  }
  if (stackNames.length > 0) return storeByName;

  // Nothing was applied under this name: the repository is new, or was renamed since the deployment last saw it.
  const stored = await registry.listStorageNames();
  for (const storageName of stored.filter((each) => !isSameName(each, name))) {
    const mayBeFormerName = isExplicit
      ? await wasAppliedFromHere(storageName)
      : (await openStore(storageName).store.listStackNames()).length > 0;
    if (!mayBeFormerName) continue;
    const newRepositoryHint = isExplicit
      ? "list it in the deployment's settings and run `sailplane deploy`"
      : `set SAILPLANE_REPOSITORY=${name}`;
    const message = `The bucket ${bucket} has no state for ${name}, but has state for ${isExplicit ? `${storageName}, whose commits this clone shares` : `others, such as ${storageName}`}. If this repository was renamed, set SAILPLANE_REPOSITORY to its former name until the deployment has seen the new one. If it is new, ${newRepositoryHint}.`;
    throw new DiagnosticError({ code: 'unknown-repository', message });
  }
  return storeByName;
}

/** One record for each storage name that `name` can mean. The newest record whose current name is `name` is first. */
function findRecordsByName(records: RepositoryRecord[], name: string): RepositoryRecord[] {
  const current = records.filter((record) => isSameName(record.name, name)).reverse();
  const former = records.filter(({ formerNames, storageName, listedAs }) =>
    [...formerNames, storageName, listedAs].some((each) => isSameName(each, name)),
  );
  return [...current, ...former].filter(
    (record, index, all) => all.findIndex(({ storageName }) => isSameName(storageName, record.storageName)) === index,
  );
}
