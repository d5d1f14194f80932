import { createLogParser } from '../../engine/providers/log.ts';
import { RequestTracker } from '../../engine/providers/traffic.ts';

const url = 'https://management.test/subscriptions/1/resourceGroups/a';

/** The lines that the Azure provider prints for a write that it tries twice. */
function summarizeLog(retryNotice) {
  const tracker = new RequestTracker();
  const log = `[DEBUG] AzureRM Request: 
PUT /subscriptions/1/resourceGroups/a HTTP/1.1

{"location":"westeurope"}
[DEBUG] PUT ${url}
[DEBUG] PUT ${url}${retryNotice}: retrying in 1s (93 left)
[DEBUG] PUT ${url}
[DEBUG] AzureRM Response for ${url}: 
HTTP/1.1 403 Forbidden

{"error":{"code":"AuthorizationFailed","message":"The client may not"}}`;
  log.split('\n').forEach(createLogParser((event) => tracker.add(event)));
  return tracker.traffic;
}

test.each([
  ['throttling', ' (status: 429)', { retried: false, allRefused: true }],
  ['a server error', ' (status: 503)', { retried: true, allRefused: false }],
  ['no response', '', { retried: true, allRefused: false }],
])(
  "an attempt that Azure's client retries after %s counts, though only the last response is logged",
  (_after, notice, expected) => {
    expect(summarizeLog(notice)).toEqual({
      lastError: 'AuthorizationFailed: The client may not (HTTP 403)',
      ...expected,
    });
  },
);
