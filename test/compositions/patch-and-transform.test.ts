import * as fc from 'fast-check';
import { environmentKey, formatResults, parseField, runInput } from './patch-and-transform-support.ts';

const encodeBase64 = (text) => Buffer.from(text).toString('base64');
const runTemplate = (fields, state) =>
  runInput(parseField(`resources: [{name: bucket, base: {kind: Bucket}, ${fields}}]`), state);
const runTransforms = (transforms, value) =>
  runTemplate(`patches: [{fromFieldPath: spec.value, toFieldPath: value, transforms: [${transforms}]}]`, {
    composite: { spec: { value } },
  });
const formatStringTransform = (fields) => `{type: string, string: {type: ${fields}}}`;
const formatConvertTransform = (fields) => `{type: convert, convert: {toType: ${fields}}}`;
const formatMathTransform = (fields) => `{type: math, math: {type: ${fields}}}`;
const formatMatchTransform = (fields = '') =>
  `{type: match, match: {patterns: [{literal: a, result: 1}, {type: regexp, regexp: "^a|z", result: [2]}], ${fields}}}`;

describe('transforms', () => {
  test.each([
    ['{type: map, map: {small: {size: 1}}}', 'small', { size: 1 }],
    ['{type: map, map: {__proto__: own}}', '__proto__', 'own'],
    ['{type: map, map: {stable: 1.10}}', 'stable', '1.10'],
    [`{type: map, map: {half: 0.50}}, ${formatMathTransform('Multiply, multiply: 4.0')}`, 'half', 2],
    [formatMatchTransform(), 'a', 1],
    [formatMatchTransform(), 'xyz', [2]],
    [formatMatchTransform(), 'b', null],
    [formatMatchTransform('fallbackValue: other'), 'b', 'other'],
    [formatMatchTransform('fallbackTo: Input'), 'b', 'b'],
    [formatMathTransform('ClampMin, clampMin: 5'), 2, 5],
    [formatMathTransform('ClampMax, clampMax: 5'), 5.5, 5.5],
    [formatStringTransform('Format, fmt: "%.0f GB"'), 20, '20 GB'],
    [formatStringTransform('Format, fmt: "%d"'), 20, '%!d(float64=20)'],
    [`${formatConvertTransform('int')}, ${formatStringTransform('Format, fmt: "%03d"')}`, 20.9, '020'],
    [formatStringTransform('Convert, convert: ToUpper'), 'straße é', 'STRAßE É'],
    [
      formatStringTransform('Convert, convert: ToJson'),
      { b: '<', 10: 1, 9: [true] },
      '{"10":1,"9":[true],"b":"\\u003c"}',
    ],
    [
      `${formatStringTransform('Convert, convert: FromBase64')}, ${formatStringTransform('Convert, convert: ToBase64')}`,
      '/w==',
      '/w==',
    ],
    [formatStringTransform('Convert, convert: ToSha1'), 'abc', 'a9993e364706816aba3e25717850c26c9cd0d89d'],
    [formatStringTransform('Convert, convert: ToAdler32'), 'Wikipedia', String(0x11e60398)],
    [formatStringTransform('TrimPrefix, trim: "https://"'), 'https://a', 'a'],
    [formatStringTransform('TrimSuffix, trim: ""'), 'a', 'a'],
    [formatStringTransform('Regexp, regexp: {match: "::([0-9]+):", group: 1}'), 'arn:aws:iam::123:role', '123'],
    [formatStringTransform('Regexp, regexp: {match: "a(b)?", group: 1}'), 'a', ''],
    [formatStringTransform('Join, join: {separator: ","}'), ['a', 1, true], 'a,1,true'],
    [formatStringTransform('Join, join: {separator: ", "}'), ['a', 'b'], 'a, b,'],
    [formatStringTransform('Replace, replace: {search: ".", replace: "$&"}'), 'a.b.c', 'a$&b$&c'],
    [formatConvertTransform('string'), 1e21, '1000000000000000000000'],
    [formatConvertTransform('string'), -1.5e-7, '-0.00000015'],
    [formatConvertTransform('bool'), 'T', true],
    [formatConvertTransform('float64, format: quantity'), '1.5Gi', 1610612736],
    [formatConvertTransform('float64, format: quantity'), '1e3', 1000],
    [formatConvertTransform('float64, format: quantity'), '-250m', -0.25],
    [formatConvertTransform('float64, format: quantity'), '+.5k', 500],
    [formatConvertTransform('array, format: json'), '[{"a": 1}]', [{ a: 1 }]],
  ])('%s of %j', (transforms, input, expected) => {
    const response = runTransforms(transforms, input);
    expect(response.results).toEqual([]);
    expect(response.desired.resources.bucket.resource.value).toEqual(expected);
  });

  test.each([
    ['{type: map, map: {a: 1}}', 'constructor', 'The map has no key "constructor"'],
    [formatMatchTransform(), 1, 'needs a string, not float64'],
    [formatMathTransform('Multiply, multiply: 2'), '1', 'needs a number, not string'],
    [formatStringTransform('Convert, convert: FromBase64'), 'a', 'not valid base64'],
    [formatStringTransform('Regexp, regexp: {match: "^(a+)+$"}'), `${'a'.repeat(50)}b`, 'has no match'],
    [formatStringTransform('Regexp, regexp: {match: "a{1000}b"}'), 'a'.repeat(100_000), 'exceeded the limit'],
    [
      Array(9)
        .fill(formatStringTransform(`Replace, replace: {search: a, replace: ${'a'.repeat(200)}}`))
        .join(),
      'a',
      'exceeds the limit',
    ],
    [formatConvertTransform('int'), '9223372036854775808', 'not a 64-bit integer'],
    [formatConvertTransform('object, format: json'), '[]', 'not a JSON object'],
    [formatConvertTransform('array'), 'a', 'no conversion from string to array'],
  ])('failure %# is fatal', (transforms, input, message) => {
    expect(runTransforms(transforms, input).results).toMatchObject([
      { severity: 'SEVERITY_FATAL', message: expect.stringContaining(message) },
    ]);
  });
});

describe('patches', () => {
  const combine =
    'combine: {strategy: string, string: {fmt: "%s-%s"}, variables: [{fromFieldPath: id}, {fromFieldPath: id}]}';
  test.each([
    ['FromCompositeFieldPath', 'composed', 'xr'],
    ['CombineFromComposite', 'composed', 'xr-xr'],
    ['FromEnvironmentFieldPath', 'composed', 'env'],
    ['CombineFromEnvironment', 'composed', 'env-env'],
    ['ToCompositeFieldPath', 'composite', 'mr'],
    ['CombineToComposite', 'composite', 'mr-mr'],
    ['ToEnvironmentFieldPath', 'environment', 'mr'],
    ['CombineToEnvironment', 'environment', 'mr-mr'],
  ])('%s writes only to the %s object', (type, target, expected) => {
    const state = {
      composite: { id: 'xr' },
      environment: { id: 'env' },
      observed: { bucket: { resource: { id: 'mr' } } },
    };
    const { desired, context } = runTemplate(
      `patches: [{type: ${type}, fromFieldPath: id, toFieldPath: copy, ${combine}}]`,
      state,
    );
    expect({
      composed: desired.resources.bucket.resource.copy,
      composite: desired.composite.resource.copy,
      environment: context[environmentKey].copy,
    }).toEqual({ [target]: expected });
  });

  test('environment patches run first, and make whole numbers integers', () => {
    const input = parseField(`
      environment: {patches: [{fromFieldPath: spec.size, toFieldPath: size}, {type: ToCompositeFieldPath, fromFieldPath: size, toFieldPath: status.size}]}
      resources: [{name: disk, base: {kind: Disk}, patches: [{type: FromEnvironmentFieldPath, fromFieldPath: size, transforms: [${formatStringTransform('Format, fmt: "%dGi"')}]}]}]`);
    const { desired } = runInput(input, { composite: { spec: { size: 8 } } });
    expect(desired.resources.disk.resource.size).toBe('8Gi');
    expect(desired.composite.resource.status).toEqual({ size: 8 });
  });

  test('a template with no base patches each item of an earlier resource', () => {
    const input = parseField(
      'resources: [{name: group, patches: [{fromFieldPath: spec.port, toFieldPath: "rules[*].port"}]}]',
    );
    const desired = { resources: { group: { resource: { rules: [{ port: 1 }, { port: 2 }] } } } };
    expect(runInput(input, { composite: { spec: { port: 3 } }, desired }).desired.resources.group.resource).toEqual({
      rules: [{ port: 3 }, { port: 3 }],
    });
    expect(formatResults(runInput(input))).toEqual([expect.stringMatching(/^FATAL 1 resources\[0\] has no base/)]);
  });

  test('a required source that is absent defers only a new resource', () => {
    const patches = 'patches: [{fromFieldPath: status.id, policy: {fromFieldPath: Required}}]';
    const created = runTemplate(patches);
    expect(created.desired).toEqual({ composite: { resource: expect.anything(), ready: 'READY_FALSE' } });
    expect(formatResults(created)).toEqual([
      'WARNING 1 resources[0].patches[0] requires status.id, which is not set. "bucket" is not created yet.',
    ]);
    const updated = runTemplate(patches, { observed: { bucket: { resource: { metadata: { name: 'app-1' } } } } });
    expect(updated.desired.resources.bucket.resource).toEqual({ kind: 'Bucket', metadata: { name: 'app-1' } });
    expect(formatResults(updated)).toEqual([expect.stringMatching(/^WARNING .* is skipped\.$/)]);
  });

  test('a malformed path fails only a patch that runs', () => {
    const patches = 'patches: [{fromFieldPath: spec.id, toFieldPath: "a..b"}]';
    expect(runTemplate(patches).results).toEqual([]);
    expect(formatResults(runTemplate(patches, { composite: { spec: { id: 1 } } }))).toEqual([
      expect.stringMatching(/^FATAL .*"a\.\.b"/),
    ]);
  });
});

test.each([
  ['', true],
  ['{type: None}', true],
  ['{type: NonEmpty, fieldPath: status.absent}', false],
  ['{type: MatchString, fieldPath: status.state, matchString: up}, {type: MatchTrue, fieldPath: status.isUp}', true],
  ['{type: None}, {type: MatchFalse, fieldPath: status.isUp}', false],
  ['{type: MatchInteger, fieldPath: status.count, matchInteger: 2}', true],
  ['{type: MatchCondition, matchCondition: {type: Synced, status: "True"}}', false],
  ['{type: MatchTrue, fieldPath: status.state}', false, 'status.state is not a boolean'],
])('readiness checks [%s] give %s', (checks, expected, warning = undefined) => {
  const status = { state: 'up', isUp: true, count: 2, conditions: [{ type: 'Ready', status: 'True' }] };
  const response = runTemplate(`readinessChecks: [${checks}]`, { observed: { bucket: { resource: { status } } } });
  expect(response.desired.resources.bucket.ready === 'READY_TRUE').toBe(expected);
  expect(formatResults(response)).toEqual(warning ? [expect.stringContaining(warning)] : []);
});

describe('connection details', () => {
  const input = parseField(`
    writeConnectionSecretToRef: {name: fixed, patches: [{fromFieldPath: spec.team, toFieldPath: namespace}]}
    resources:
      - name: database
        base: {kind: Database}
        connectionDetails:
          - {name: port, type: FromValue, value: "5432"}
          - {name: password, type: FromConnectionSecretKey, fromConnectionSecretKey: secret}
          - {name: zones, type: FromFieldPath, fromFieldPath: status.zones}
          - {name: absent, type: FromConnectionSecretKey, fromConnectionSecretKey: constructor}`);
  const observed = {
    database: { resource: { status: { zones: ['a'] } }, connectionDetails: { secret: encodeBase64('s') } },
  };
  const data = { port: encodeBase64('5432'), password: encodeBase64('s'), zones: encodeBase64('["a"]') };

  test('a v1 XR publishes them itself', () => {
    const { desired } = runInput(input, { observed });
    expect(desired.composite.connectionDetails).toEqual(data);
    expect(Object.keys(desired.resources)).toEqual(['database']);
  });

  test('a v2 XR composes a Secret', () => {
    const { desired } = runInput(input, { observed, composite: { spec: { crossplane: {}, team: 'web' } } });
    expect(desired.resources['app-connection-secret']).toMatchObject({
      resource: { kind: 'Secret', metadata: { name: 'fixed', namespace: 'web' }, data },
      ready: 'READY_TRUE',
    });
  });
});

describe('locations', () => {
  const text = `patchSets:
  - name: common
    patches:
      - fromFieldPath: spec.region
resources:
  - name: bucket
    base:
      kind: Bucket
      spec:
        region: default
        tags:
          team: base
    patches:
      - {type: PatchSet, patchSetName: common}
      - {fromFieldPath: spec.tags, policy: {toFieldPath: MergeObjects}}
      - fromFieldPath: spec.size
        toFieldPath: spec.disk.size
        transforms:
          - {type: map, map: {small: 1}}`;
  const composite = { spec: { region: 'eu', tags: { team: 'xr', owner: 'xr' }, size: 'small' } };

  test.each([
    ['kind', 8],
    ['spec.region', 4],
    ['spec.tags.team', 12],
    ['spec.tags.owner', 15],
    ['spec.disk', 16],
    ['spec.absent', undefined],
  ])('%s comes from line %s', (path, line) => {
    const origin = runInput(parseField(text), { composite }).origins.bucket;
    expect(origin.location).toEqual({ file: 'composition.yaml', line: 7 });
    expect(origin.locate(path.split('.'))?.line).toBe(line);
  });

  test.each([
    ['small: 1', 'large: 1', 'FATAL 19 resources[0].patches[2].transforms[0] failed: The map has no key "small".'],
    [
      'patchSetName: common',
      'patchSetName: other',
      'FATAL 14 resources[0].patches[0].patchSetName is "other", but no patch set',
    ],
    [
      'MergeObjects',
      'MergeObjcts',
      'FATAL 15 resources[0].patches[1].policy.toFieldPath cannot be "MergeObjcts". Did you mean',
    ],
    ['kind: Bucket', 'kinds: Bucket', 'FATAL 7 resources[0].base.kind is required.'],
    ['toFieldPath: spec.disk', 'toFeildPath: spec.disk', 'WARNING 17 resources[0].patches[2].toFeildPath is unknown'],
  ])('replacing "%s" by "%s" is reported at its line', (original, replacement, expected) => {
    expect(formatResults(runInput(parseField(text.replace(original, replacement)), { composite }))).toEqual([
      expect.stringContaining(expected),
    ]);
  });
});

test('any value in any field of the input gives a response whose results have lines', async () => {
  const transforms = [
    { type: 'string', string: { type: 'Regexp', regexp: { match: 'a', group: 0 } } },
    { type: 'match', match: { patterns: [{ literal: 'a', result: 1 }] } },
  ];
  const template = {
    name: 'bucket',
    base: { kind: 'Bucket', metadata: {} },
    patches: [
      { fromFieldPath: 'metadata.name', toFieldPath: 'a[0]', transforms, policy: { toFieldPath: 'AppendArray' } },
    ],
    readinessChecks: [{ type: 'MatchTrue', fieldPath: 'a' }],
    connectionDetails: [{ name: 'a', type: 'FromFieldPath', fromFieldPath: 'a' }],
  };
  const replacement = fc.oneof(fc.jsonValue({ maxDepth: 1 }), fc.constantFrom('__proto__', 'a[*]', '[0]', '(', -1));
  const property = fc.property(fc.integer({ min: 1, max: 42 }), replacement, (replacedIndex, value) => {
    let index = 0;
    const text = JSON.stringify({ resources: [template] }, (_key, original) =>
      index++ === replacedIndex ? value : original,
    );
    const { results } = runInput(parseField(text), { observed: { bucket: { resource: { a: true } } } });
    expect(results.filter(({ location }) => location?.line !== 1)).toEqual([]);
  });
  await fc.assert(property, { seed: 14, numRuns: 400 });
});
