/** Some providers cannot say which account they reach. There, other settings may mean other objects under the same IDs. */

import { computeDigest, isSameJson, type Json } from '../../model/json.ts';
import type { ProviderConfiguration } from '../../stacks/index.ts';
import type { ResourceRecord } from '../../state/records.ts';
import type { FieldChange } from '../report/report.ts';
import { listSensitivePaths } from '../schema-paths.ts';
import type { OpenProvider } from '../stack/providers.ts';
import type { StackView } from '../stack/stack-view.ts';

/** The region is left out: a change of it is planned as a replacement. */
function listSettings({ settings, credentials }: ProviderConfiguration): Map<string, Json> {
  const entries = Object.entries(settings).filter(([name]) => name !== 'region');
  return new Map([...entries.sort(([a], [b]) => (a < b ? -1 : 1)), ['credentials', credentials as Json]]);
}

export function getSettingsDigest(configuration: ProviderConfiguration): string {
  return computeDigest([...listSettings(configuration)]);
}

/** How the settings differ from those under which the record's object was last applied. Empty if they do not. */
export function findSettingsChanges(
  { state }: StackView,
  record: ResourceRecord | undefined,
  { account, configuration, schema }: OpenProvider,
): FieldChange[] {
  if (!record?.settingsDigest || (account !== undefined && record.account !== undefined)) return [];
  if (record.settingsDigest === getSettingsDigest(configuration)) return [];
  const stored = state.providers.get(record.provider) as ProviderConfiguration | undefined;
  if (!stored || getSettingsDigest(stored) !== record.settingsDigest)
    return [{ field: 'providerConfig', after: `${configuration.configName}, with other settings` }];
  const [before, after] = [listSettings(stored), listSettings(configuration)];
  const secrets = [stored, configuration].flatMap(({ settings }) => listSensitivePaths(schema.provider, settings));
  return [...new Set([...before.keys(), ...after.keys()])]
    .filter((name) => !isSameJson(before.get(name), after.get(name)))
    .map((name): FieldChange => {
      const field = `providerConfig.${name}`;
      const isSecret = secrets.some(([first]) => first === name);
      return isSecret ? { field, sensitive: true } : { field, before: before.get(name), after: after.get(name) };
    });
}
