/** Run as a process of its own: `node local-process.ts <count|append> <directory>`. */

import { setTimeout as sleep } from 'node:timers/promises';
import { defineRunScopedRecord } from '../../state/format.ts';
import { openLocalStore } from '../../state/local.ts';

const [mode, directory] = process.argv.slice(2);
const store = openLocalStore(directory);

async function acquireLease() {
  for (;;) {
    const { lease } = await store.stack('default').lock({ run: `run-${process.pid}`, who: mode, leaseMs: 600_000 });
    if (lease) return lease;
    await sleep(10);
  }
}

async function increment(lease) {
  const count = (lease.snapshot.objects.get('counter.main')?.object.attributes.count ?? 0) + 1;
  await lease.append({ address: 'counter.main', state: { provider: 'p', object: { attributes: { count } } } });
  return count;
}

if (mode === 'count') {
  for (let round = 0; round < 5; round++) {
    const lease = await acquireLease();
    await increment(lease);
    await lease.release();
    await store.control.update('count', defineRunScopedRecord(), (count = 0) => count + 1);
  }
} else {
  const lease = await acquireLease();
  for (;;) {
    console.log(await increment(lease));
    await lease.commit();
  }
}
