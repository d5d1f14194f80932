import * as fc from 'fast-check';
import { fromMarkdown } from 'mdast-util-from-markdown';
import { gfmFromMarkdown } from 'mdast-util-gfm';
import { gfm } from 'micromark-extension-gfm';
import { formatApplyCheck, formatApplyComment } from '../../github/format/apply.ts';
import { formatDriftCheck, formatDriftIssue } from '../../github/format/drift.ts';
import { formatPlanCheck, formatPlanComment } from '../../github/format/plan.ts';
import { formatProgressCheck } from '../../github/format/progress.ts';
import { formatReplyCheck } from '../../github/format/view.ts';
import { diffValues } from '../../reconciler/report/value-diff.ts';
import {
  createDriftReport,
  createReplacementReport,
  createResourceReport,
  createRunReport,
  createStackReport,
  markDone,
} from './reports.ts';

const webUrl = 'https://github.com/acme/infra';
const context = {
  webUrl,
  commit: 'c'.repeat(40),
  digest: 'd'.repeat(12),
  changedFiles: ['a.yaml'],
  provenanceByStack: new Map(),
  healing: [],
};
const formatPlan = (resources, overrides, contextOverrides) =>
  formatPlanCheck(createRunReport('plan', 'succeeded', resources, overrides), { ...context, ...contextOverrides });

describe('the plan', () => {
  test('puts what is destroyed first, with the field that forces it', () => {
    const view = formatPlan([
      createResourceReport('new', 'create'),
      createReplacementReport('main'),
      createResourceReport('old', 'delete'),
    ]);
    expect(view.title).toBe('1 to delete, 1 to replace, 1 to create · 1 needs approval');
    expect(view.summary).toMatch(
      /Merging destroys 2 resources.*VPC\/old.*VPC\/main.*`cidrBlock` cannot change.*VPC\/new/s,
    );
    expect(view.actions.map(({ label }) => label)).toEqual(['Approve', 'Re-plan']);
  });

  describe('with one cause in many manifests', () => {
    const createError = (name, message) => ({
      severity: 'error',
      code: 'failed',
      file: `${name}.yaml`,
      line: 3,
      message,
    });
    const formatErrors = (count) =>
      formatPlan([], {
        problems: [
          ...Array.from({ length: count }, (_, index) =>
            createError(`q${index}`, `In overlays/prod: Queue/q${index}: Denied.`),
          ),
          createError('vpc', 'Another cause.'),
        ],
      });

    test('shows the cause once, and lists and annotates each location', () => {
      const { summary, annotations } = formatErrors(3);
      expect(summary.match(/Denied\./g)).toHaveLength(1);
      expect(summary).toMatch(
        /2 more times:\n\n- `Queue\/q1` · \[`q1.yaml:3`]\(\S+\), in `overlays\/prod`\n- `Queue\/q2`/,
      );
      expect(annotations.map(({ path }) => path)).toEqual(['q0.yaml', 'q1.yaml', 'q2.yaml', 'vpc.yaml']);
    });

    test('keeps space for the other causes', () => {
      expect(formatErrors(1000).summary).toMatch(/999 more times:.*more did not fit here.*Another cause\./s);
    });
  });

  test('says which of the destroyed resources hold data', () => {
    const { summary } = formatPlan([
      createReplacementReport('main'),
      createResourceReport('orders', 'delete', { losesData: true }),
    ]);
    expect(summary.match(/.*data will be lost.*/g)).toEqual([expect.stringContaining('VPC/orders')]);
  });

  test('says what a delete waits for, and leaves out a placeholder ID', () => {
    const password = { apiVersion: 'random.terraform.sailplane.io/v1alpha1', kind: 'Password', externalName: 'none' };
    const { summary } = formatPlan([
      createResourceReport('old', 'delete', { detail: 'Waits for Subnet/a', ...password }),
    ]);
    expect(summary).toContain('Waits for Subnet/a');
    expect(summary).not.toContain('none');
  });

  test('shows only what differs in a JSON policy, however its keys are ordered', () => {
    const statement = { Effect: 'Allow', Action: ['s3:GetObject'], Resource: '*' };
    const before = JSON.stringify({ Version: '2012-10-17', Statement: [statement] });
    const after = JSON.stringify(
      { Statement: [{ ...statement, Action: ['s3:*', 's3:GetObject'] }], Version: '2012-10-17' },
      null,
      4,
    );
    const { text } = formatPlan([
      createResourceReport('a', 'update', { changes: [{ field: 'policy', before, after }] }),
    ]);
    expect(text.match(/^[+-].*/gm)).toEqual([expect.stringMatching(/^\+ +"s3:\*"$/)]);
  });

  test.each([
    ['at the end of a long value', `${'x'.repeat(3000)}old`, `${'x'.repeat(3000)}new`, /^\+.*new/m],
    ['that parsing JSON would round away', '{"n":12345678901234567890}', '{"n":12345678901234567891}', /^\+.*7891/m],
    ['that is invisible', 'admin', 'ad\u200bmin', /^\+.*ad\\u\{200b}min/m],
  ])('shows a change %s', (_, before, after, shown) => {
    expect(
      formatPlan([createResourceReport('a', 'update', { changes: [{ field: 'f', before, after }] })]).text,
    ).toMatch(shown);
  });

  test('lists drift apart, with what the merge does to it', () => {
    expect(formatPlan([createDriftReport('a')]).summary).toMatch(
      /Drift that was already there.*tags\.team.*night-shift.*reverts it/s,
    );
  });

  test('is neutral only when an unsupported file is among those changed', () => {
    const withSkippedFile = (file) => ({ skipped: [{ file, reason: 'unsupported', detail: 'a Composition' }] });
    expect(formatPlan([], withSkippedFile('a.yaml'))).toMatchObject({
      conclusion: 'neutral',
      title: '1 file not planned',
    });
    expect(formatPlan([], withSkippedFile('untouched.yaml'))).toMatchObject({
      conclusion: 'success',
      title: 'No changes',
    });
  });

  test.each(['failed', 'running', 'skipped'])('does not pass when the run is %s', (outcome) => {
    expect(['failure', 'action_required']).toContain(
      formatPlanCheck(createRunReport('plan', outcome), context).conclusion,
    );
  });

  test('says when its credentials were not read-only', () => {
    const accounts = [{ providerConfig: 'default', account: '111111111111', readOnly: false }];
    expect(formatPlan([], { stacks: [createStackReport('default', 'succeeded', [], { accounts })] }).summary).toMatch(
      /111111111111.*not read-only/,
    );
  });
});

describe('change set rows', () => {
  const policyChange = { field: 'spec.deletionPolicy', before: 'Orphan', after: 'Delete', metadata: true };
  const metadataUpdate = createResourceReport('a', 'update', { metadataOnly: true, changes: [policyChange] });
  const deposedDelete = createResourceReport('a', 'delete', { address: 'aws_vpc.a-deposed', deposed: true });
  const heldDelete = createResourceReport('b', 'delete', { needsApproval: 'with-held-change', blockedBy: 'VPC/a' });
  const formatApply = (outcome, resources) => formatApplyCheck(createRunReport('apply', outcome, resources), context);

  test.each([
    ['create-first', /VPC\/a.*`cidrBlock` cannot change in place; creates the new object first/],
    ['delete-first', /VPC\/a.*`cidrBlock` cannot change in place; \*\*deletes the old object first/],
  ])('the plan, its comment and a held apply show the order %s', (replaceOrder, expected) => {
    const row = createReplacementReport('a', { replaceOrder });
    expect(formatPlan([row]).summary).toMatch(expected);
    expect(formatPlanComment(createRunReport('plan', 'succeeded', [row]), context, webUrl).markdown).toMatch(expected);
    expect(formatApply('held', [{ ...row, phase: 'held' }]).summary).toMatch(expected);
  });

  test('a metadata-only update is listed with its diff, and is not presented as a cloud change', () => {
    const view = formatPlan([metadataUpdate]);
    expect(view.title).toBe('1 to update');
    expect(view.summary).toMatch(/No cloud object changes.*VPC\/a.*\(metadata only\) \| `spec.deletionPolicy`/s);
    expect(view.text).toContain('+ spec.deletionPolicy: "Delete"   # metadata only');
    expect(formatApply('succeeded', [{ ...metadataUpdate, phase: 'done' }]).summary).toMatch(/updated.*metadata only/);
  });

  test('an ordinary update marks only its metadata fields', () => {
    const changes = [{ field: 'tags.team', after: 'platform' }, policyChange];
    const view = formatPlan([createResourceReport('a', 'update', { changes })]);
    expect(view.summary).not.toMatch(/No cloud object changes|metadata only/);
    expect(view.text.match(/.*# metadata only/g)).toEqual([expect.stringContaining('spec.deletionPolicy')]);
  });

  test('a deposed object is distinguished from its successor, and from a removed or renamed manifest', () => {
    const successor = createResourceReport('a', 'create', { dependants: ['VPC/b'] });
    const view = formatPlan([deposedDelete, successor]);
    expect(view.summary).toContain('`VPC/a` (deposed object) | the old object of a create-first replacement');
    expect(view.summary).not.toMatch(/removed|renamed-from/);
    expect(view.text).toContain('🟢 VPC/a (create)\n└─ VPC/b');
    const { summary } = formatApply('succeeded', [deposedDelete, successor].map(markDone));
    expect(summary.match(/.*deposed object.*/g)).toEqual([expect.stringContaining('deleted')]);
  });

  test('a delete that is held with another change names that change', () => {
    const rows = [createReplacementReport('a'), heldDelete];
    const applyView = formatApply(
      'held',
      rows.map((row) => ({ ...row, phase: 'held' })),
    );
    expect(formatPlan(rows).title).toBe('1 to delete, 1 to replace · 2 need approval');
    expect(applyView.title).toBe('2 wait for approval');
    for (const view of [formatPlan(rows), applyView]) {
      expect(view.summary).toMatch(/VPC\/b.*belongs with the change of `VPC\/a`, which needs approval/);
      expect(view.actions[0].label).toBe('Approve');
    }
  });

  test('a change that needs approval and destroys nothing is listed with its reason', () => {
    const row = createResourceReport('a', 'import', { needsApproval: 'other-owner', risks: ['other-owner'] });
    expect(formatPlan([row]).summary).toMatch(/Nothing is destroyed.*1 change waits.*Needs approval.*another owner/s);
  });
});

test('a list that loses an item shows only that item, however short it becomes', () => {
  const before = ['a', 'b', 'c'].map((letter) => letter.repeat(30));
  const patch = diffValues({ field: 'names', before, after: before.slice(0, 2) });
  expect(patch.filter((line) => line[0] !== ' ')).toEqual([`-  "${before[2]}"`]);
});

test("a failure is shown once, with the cloud's message, at its line", () => {
  const failed = createResourceReport('a', 'create', { phase: 'failed', line: 7, lastError: 'VpcLimitExceeded' });
  const problems = [{ code: 'failed', severity: 'error', message: 'VPC/a: VpcLimitExceeded', file: 'a.yaml', line: 9 }];
  for (const [overrides, line] of [
    [{}, 7],
    [{ problems }, 9],
  ]) {
    const view = formatApplyCheck(
      createRunReport('apply', 'failed', [], { stacks: [createStackReport('default', 'failed', [failed], overrides)] }),
      context,
    );
    expect(view.annotations).toMatchObject([
      { path: 'a.yaml', start_line: line, message: expect.stringContaining('VpcLimit') },
    ]);
  }
});

/** Every Markdown document that can be sent, with `text` in each field that takes untrusted text. */
function formatAllDocuments(text, copies = 1) {
  const changes = [
    { field: text, before: text, after: { [text]: text }, forcesReplacement: true },
    { field: text, before: JSON.stringify({ [text]: text, long: 'x'.repeat(80) }), after: text, drift: true },
  ];
  const shapes = [
    ['replace', 'held'],
    ['delete', 'planned'],
    ['create', 'running'],
    ['update', 'failed'],
    ['import', 'done'],
    ['create', 'blocked'],
    ['none', 'planned'],
  ];
  const repeat = (createItem) => Array.from({ length: copies }, (_, n) => createItem(n));
  const resources = repeat((n) =>
    shapes.map(([action, phase]) => ({
      ...createResourceReport(text, action, {
        phase,
        changes: phase === 'planned' ? changes : changes.slice(0, 1),
        needsApproval: action === 'delete' ? 'with-held-change' : 'replacement',
        securityFindings: [{ category: 'public-access', message: text, field: text }],
        line: n + 2,
      }),
      ...{ kind: text, namespace: text, file: text, externalName: text, detail: text, lastError: text },
      ...{ blockedBy: text, dependants: [`${n}${text}`], outputs: { [text]: `${text}!` } },
    })),
  ).flat();
  const createDiagnostic = (severity) => ({ code: text, severity, message: text, file: text, line: 1, field: text });
  const accounts = [{ providerConfig: text, account: text, readOnly: false }];
  const createReportFields = (problems) => ({
    stacks: repeat((n) =>
      createStackReport(`${n}${text}`, 'failed', n === 0 ? resources : [], { problems, accounts, detail: text }),
    ),
    skipped: repeat((n) => ({ file: `${n}${text}`, reason: 'unsupported', detail: text })),
  });
  const fullContext = { ...context, changedFiles: repeat((n) => `${n}${text}`), approvedBy: text };
  const full = createRunReport(
    'apply',
    'failed',
    [],
    createReportFields([createDiagnostic('error'), createDiagnostic('warning')]),
  );
  const views = [formatPlanCheck, formatApplyCheck, formatDriftCheck].map((render) =>
    render({ ...full, kind: 'plan' }, fullContext),
  );
  const comment = [formatApplyComment, formatPlanComment]
    .map((render) => render(full, fullContext, webUrl).markdown)
    .join('\n\n');
  return [...views, formatProgressCheck(full, fullContext, 0), formatReplyCheck('', text, text)]
    .flatMap(({ summary, text = '' }) => [summary, text])
    .concat(comment, formatDriftIssue(full.stacks[0], fullContext).markdown);
}

/** A document's GFM syntax tree, without the content of code nodes. */
function getStructure(node) {
  if (node.type === 'link') expect(node.url.startsWith(webUrl)).toBe(true);
  if (node.children) return [node.type, ...node.children.map(getStructure)];
  return ['code', 'inlineCode'].includes(node.type) ? node.type : node.value;
}
const parseStructure = (markdown) =>
  getStructure(fromMarkdown(markdown, { extensions: [gfm()], mdastExtensions: [gfmFromMarkdown()] }));

test('untrusted text changes nothing but the content of code', async () => {
  const specialText = fc.constantFrom(
    ...[
      '`',
      '``',
      '```',
      '~~~',
      '|',
      '\\',
      '\\|',
      '\n',
      '\r',
      '\n\n',
      '\u2028',
      '\0',
      '\ud800',
      ' ',
      '    ',
      '"]',
      ')',
      '](',
      '[',
    ],
    ...[
      '@octocat',
      '#1',
      'https://x.example',
      'a@x.example',
      '<img src=x>',
      '</sub>',
      '<!--',
      '**',
      '$x$',
      '&amp;',
      '%%{init}%%',
    ],
  );
  const piece = fc.oneof({ arbitrary: specialText, weight: 5 }, fc.string({ unit: 'binary', maxLength: 3 }));

  const expected = formatAllDocuments('x').map(parseStructure);
  const pieces = fc.array(piece, { maxLength: 5 }).map((parts) => parts.join(''));
  await fc.assert(
    fc.property(pieces, pieces, (start, end) => {
      expect(formatAllDocuments(`${start}x${end}`).map(parseStructure)).toEqual(expected);
    }),
    { seed: 5, numRuns: 40, endOnFailure: true },
  );
});

test.each(['é', '界'.repeat(40), '😀'.repeat(3000), '`'.repeat(3000), '\u202e|\n'.repeat(500)])(
  'every document fits in 65,535 bytes, and says what it left out (%#)',
  (text) => {
    const documents = formatAllDocuments(text, text.length > 100 ? 30 : 300);
    expect(Math.max(...documents.map((each) => Buffer.byteLength(each)))).toBeLessThanOrEqual(65_535);
    expect(documents.every((each) => each.isWellFormed())).toBe(true);
    expect(documents[0]).toMatch(/Destroyed by this merge.*more did not fit/s);
  },
);

test('a plan summary in which every section is full fits in 65,535 bytes', () => {
  const createItems = (createItem) => Array.from({ length: 700 }, (_, index) => createItem(`n${index}`));
  const resources = [
    ...createItems((name) => createReplacementReport(`${name}a`)),
    ...createItems((name) =>
      createResourceReport(`${name}b`, 'update', { needsApproval: 'provider-changed', risks: ['provider-changed'] }),
    ),
    ...createItems((name) => createDriftReport(`${name}c`)),
  ];
  const accounts = [{ providerConfig: 'default' }];
  const stacks = createItems((name) =>
    createStackReport(name, 'failed', name === 'n0' ? resources : [], { detail: 'Frozen', accounts }),
  );
  const problems = ['error', 'warning'].flatMap((severity) =>
    createItems((message) => ({ code: 'failed', severity, message })),
  );
  const skipped = createItems((file) => ({ file, reason: 'other', detail: 'Not read' }));
  const changedFiles = skipped.map(({ file }) => file);
  const { summary } = formatPlan([], { stacks, problems, skipped }, { changedFiles, queued: true });
  expect(Buffer.byteLength(summary)).toBeGreaterThan(64_000);
  expect(Buffer.byteLength(summary)).toBeLessThanOrEqual(65_535);
});
