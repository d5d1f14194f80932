import { formatDuration } from '../../reconciler/report/duration.ts';
import { runDemo } from '../../sandbox/demo-scenario.ts';
import { formatCheckRun } from '../format/check-run.ts';
import { createInterruptSignal } from '../interrupt.ts';
import { colorize, escapeControls, indentLines } from '../text.ts';

export async function runDemoCommand(): Promise<number> {
  const start = Date.now();
  const interrupt = createInterruptSignal(console.error);
  console.log('Everything here runs on this machine: real OpenTofu and AWS provider, fake servers for AWS and GitHub.');
  let stepNumber = 0;
  for await (const event of runDemo()) {
    if (interrupt.aborted) return 1;
    if (event.type === 'step') {
      console.log(
        `\n${colorize(['bold', 'cyan'], `${++stepNumber}. ${event.title}`)}\n${indentLines(escapeControls(event.text), 3)}`,
      );
    } else {
      const text =
        event.type === 'check'
          ? `\n${formatCheckRun(event.check)}\n`
          : `${colorize('green', '→')} ${escapeControls(event.text)}`;
      console.log(indentLines(text, 3));
    }
  }
  console.log(
    `\nDone in ${formatDuration(Date.now() - start)}. Next, try \`sailplane validate\` on manifests of your own.`,
  );
  return 0;
}
