import { findDestroyError } from '../../cli/apply-guards.ts';

/** All resources have the same location, as removed manifests can. */
function createPlan(resources) {
  const rows = resources.map((resource, index) => ({
    kind: 'Queue',
    name: `q${index}`,
    file: 'a.yaml',
    line: 1,
    ...resource,
  }));
  return { stacks: [{ name: 'default', resources: rows, problems: [] }] };
}

const unchanged = { action: 'none' };
const deleted = { action: 'delete' };

test.each([
  ['deleting every resource', [deleted, { action: 'create' }], 'every resource of stack default: Queue/q0.'],
  ['an unproven removal', [unchanged, deleted, { action: 'forget', unprovenRemoval: true }], 'out of date: Queue/q2.'],
  ['loss of data', [{ action: 'update', losesData: true }], 'lose data: Queue/q0.'],
  ['many deletes', [unchanged, { ...deleted, needsApproval: 'many-deletes' }], 'more than ten resources: Queue/q1.'],
  ["another owner's object", [unchanged, { ...deleted, risks: ['other-owner'] }], "another owner's tag: Queue/q1."],
  [
    'loss of data beside a deposed object',
    [
      { ...deleted, deposed: true, losesData: true },
      { action: 'update', losesData: true },
    ],
    'lose data: Queue/q1.',
  ],
])('%s needs --allow-destroy', (_name, resources, expectedText) => {
  expect(findDestroyError(createPlan(resources))).toMatchObject({
    code: 'destroy-not-allowed',
    message: expect.stringContaining(expectedText),
  });
});

test.each([
  ['an ordinary delete', [unchanged, deleted]],
  ['a deposed object that is the only row of its stack', [{ ...deleted, deposed: true }]],
  ['a deposed object with data', [unchanged, { ...deleted, deposed: true, losesData: true, risks: ['other-owner'] }]],
])('%s does not need --allow-destroy', (_name, resources) => {
  expect(findDestroyError(createPlan(resources))).toBeUndefined();
});
