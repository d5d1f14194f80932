import { createEngine } from '../../engine/engine.ts';
import { startFakeGoogle } from '../../sandbox/google.ts';
import { serveOnLoopback } from '../../sandbox/http.ts';
import { waitUntil } from '../support/wait-until.ts';
import { createInstance, getEngineOptions, planAndApply } from './support.ts';

let google, pubsub, engine, provider;
let nextStatus;

beforeAll(async () => {
  google = await startFakeGoogle();
  pubsub = await serveOnLoopback(async (_request, _body, response) => {
    const code = await nextStatus();
    response
      .writeHead(code, { 'content-type': 'application/json' })
      .end(JSON.stringify({ error: { code, message: `No "topic" today` } }));
  });
  const settings = { ...google.settings, project: 'acme', pubsub_custom_endpoint: `${pubsub.url}/v1/` };
  provider = createInstance('google', { settings, environment: google.environment });
  engine = createEngine(await getEngineOptions('opentofu'));
});
afterAll(() => Promise.all([engine.close(), pubsub.stop(), google.stop()]));

async function createTopicsAndSummarize(...names) {
  const resources = Object.fromEntries(names.map((name) => [`google_pubsub_topic.${name}`, { name }]));
  return Object.values((await planAndApply(engine, [provider], resources)).results).map(({ traffic }) => traffic);
}

test("Google's log shows a rejected write, and one that was retried after a server error", async () => {
  const lastError = 'No "topic" today (HTTP 403)';
  nextStatus = () => 403;
  expect(await createTopicsAndSummarize('first')).toEqual([{ lastError, retried: false, allRefused: true }]);
  const statuses = [503];
  nextStatus = () => statuses.pop() ?? 403;
  expect(await createTopicsAndSummarize('first')).toEqual([{ lastError, retried: true, allRefused: false }]);
});

test('a log without call IDs reports no rejection for concurrent calls', async () => {
  let arrivalCount = 0;
  nextStatus = async () => {
    arrivalCount++;
    await waitUntil(() => arrivalCount >= 2);
    return 403;
  };
  expect(await createTopicsAndSummarize('first', 'second')).toMatchObject([
    { allRefused: false },
    { allRefused: false },
  ]);
});
