import { DiagnosticError } from '../../model/diagnostic-error.ts';
import { cancelRun } from '../../reconciler/control.ts';
import { formatLockHolder } from '../format/status.ts';
import { getOperatorName, listStoredStacks, openProject, type StackOptions } from '../project.ts';

export async function runCancelCommand(path: string, options: StackOptions): Promise<number> {
  const project = await openProject(path);
  const names = await listStoredStacks(project, options);
  const locks = await Promise.all(names.map((name) => project.store.stack(name).getLockInfo()));
  const runs = new Map(locks.flatMap((lock) => (lock?.run && lock.live ? [[lock.run, lock] as const] : [])));
  if (runs.size === 0) {
    const message = `No Sailplane apply is running for ${project.root}. To prevent one from starting, use \`sailplane freeze STACK\`.`;
    throw new DiagnosticError({ code: 'nothing-running', message });
  }
  for (const [id, lock] of runs) {
    await cancelRun(project.store, id, { who: getOperatorName(), since: new Date().toISOString() });
    console.log(`Asked to stop: ${formatLockHolder(lock)}. It stops between operations, and keeps its state.`);
  }
  return 0;
}
