import { parseDeployment } from '../../reconciler/deployment/settings.ts';
import { readSettings } from '../../stacks/settings/settings.ts';

const readSettingsText = (text) => readSettings([{ path: 'sailplane.yaml', content: Buffer.from(text) }]);

describe('sailplane.yaml', () => {
  test.each([
    ['stacks:\n- a\n- path: b\n  use: [a]', 'unknown-field', 4, 'stacks[1].use', 'Did you mean "uses"?'],
    ['stacks:\n- a\n- ../b', 'invalid-value', 3, 'stacks[1]', '"../b" is not a path or glob'],
    ['stacks:\n- mode: observe', 'missing-field', 2, 'stacks[0].path', 'is required'],
    ['\ndrift: heel', 'invalid-value', 2, 'drift', 'Did you mean "heal"?'],
    ['exclude: charts', 'wrong-type', 1, 'exclude', 'must be a list'],
    ['approvers:\n- a\n- acme/admins', 'invalid-value', 3, 'approvers[1]', 'teams are not supported'],
    ['approvers:\n  allowAuthor: never', 'wrong-type', 2, 'approvers.allowAuthor', 'must be true or false'],
    ['providers:\n  aws:', 'missing-field', 2, 'providers.aws.version', 'is required'],
    ['providers:\n  aws:\n    version: 6.10', 'invalid-value', 3, 'providers.aws.version', '"6.10" is not an exact'],
    ['providers:\n  a: {source: b/c, version: 1.0.0}', 'invalid-value', 2, 'providers.a.source', 'Call it c.'],
  ])('%j is reported at its line and field', (text, code, line, field, message) => {
    expect(readSettingsText(text).diagnostics).toEqual([
      { code, severity: 'error', file: 'sailplane.yaml', line, field, message: expect.stringContaining(message) },
    ]);
  });

  test('shorthands, YAML 1.1 booleans and inherited provider sources are resolved', () => {
    const settings = readSettingsText(`
      stacks: [./a/, {path: b, providers: {tls: {version: 2.0.0}}}]
      providers: {tls: {source: registry.terraform.io/HashiCorp/tls, version: 1.0.0}}
      approvers: {users: ["@octocat"], allowAuthor: no}`);
    expect(settings).toMatchObject({
      diagnostics: [],
      stacks: [{ path: { pattern: 'a' } }, { path: { pattern: 'b' } }],
      approvers: { users: ['octocat'], allowAuthor: false },
    });
    expect(settings.stacks[1].providers.get('tls')).toEqual({ source: 'hashicorp/tls', version: '2.0.0' });
  });

  test('every error is reported, and the valid settings are kept', () => {
    const { diagnostics, stacks } = readSettingsText('x: 1\nstacks:\n- ../a\n- {path: b, mode: observe, drift: x}');
    expect(diagnostics.map(({ field }) => field)).toEqual(['x', 'stacks[0]', 'stacks[1].drift']);
    expect(stacks).toMatchObject([{ path: { pattern: 'b', location: { line: 4 } }, mode: 'observe' }]);
  });
});

describe('sailplane-deployment.yaml', () => {
  const header = 'account: 012345678901\nregion: eu-central-1\nproviders: {}\n';

  test.each([
    ['repositorys: {a/b: {}}', 4, 'Did you mean "repositories"?'],
    ['repositories:\n  a/b:\n    allow: {file: []}', 6, 'Did you mean "files"?'],
    ['repositories:\n  a/b: {id: x}', 5, 'repositories.a/b.id must be an integer'],
    ['repositories: {a/b: {}}\nscanMinutes: 1', 5, '"1" is not an integer from 5 to 1440'],
    ['repositories: {a/b: {}}\nlogDays: 8', 5, 'Use 7, 14, 30'],
    ['repositories: {a/b: {}, A/b: {}}', 4, 'listed twice'],
  ])('%j is reported at its line', (text, line, message) => {
    const diagnostic = expect.objectContaining({ code: 'invalid-deployment', line });
    expect(() => parseDeployment(header + text)).toThrow(
      expect.objectContaining({ diagnostic, message: expect.stringContaining(message) }),
    );
  });
});
