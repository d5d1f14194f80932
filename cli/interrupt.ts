/** A parent process, such as npm, forwards a signal that the terminal has already sent to this process. */
const duplicateSignalWindowMs = 1000;

/** The first Ctrl-C asks the run to stop and keep its state. A second one exits, which the journal makes safe. */
export function createInterruptSignal(notify: (message: string) => void): AbortSignal {
  const controller = new AbortController();
  let firstAt: number | undefined;
  const onSignal = () => {
    if (firstAt !== undefined) {
      if (Date.now() - firstAt > duplicateSignalWindowMs) process.exit(1);
      return;
    }
    firstAt = Date.now();
    notify('Stopping. Press Ctrl-C again to quit at once; the next apply then recovers what was running.');
    controller.abort();
  };
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, onSignal);
  return controller.signal;
}
