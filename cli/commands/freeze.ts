import { getFreeze, setFreeze } from '../../reconciler/control.ts';
import { getOperatorName, openProject, requireStoredStack } from '../project.ts';
import { escapeInline } from '../text.ts';

export async function runFreezeCommand(stack: string, path: string, { reason }: { reason?: string }): Promise<number> {
  const project = await openProject(path);
  // Freezing a misspelt name would succeed, and leave the intended stack unfrozen.
  await requireStoredStack(project, { stack: [stack] });
  await setFreeze(project.store, stack, { who: getOperatorName(), since: new Date().toISOString(), reason });
  console.log(escapeInline(`Froze ${stack}. No operation starts there until \`sailplane unfreeze ${stack}\`.`));
  return 0;
}

export async function runUnfreezeCommand(stack: string, path: string): Promise<number> {
  const project = await openProject(path);
  await requireStoredStack(project, { stack: [stack] });
  const wasFrozen = await getFreeze(project.store, stack);
  await setFreeze(project.store, stack, undefined);
  console.log(
    escapeInline(
      wasFrozen ? `Unfroze ${stack}. Its next apply includes the pending changes.` : `${stack} is not frozen.`,
    ),
  );
  return 0;
}
