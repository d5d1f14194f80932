import { hostname } from 'node:os';

/** Identifies this process, also across machines that share the directory. */
export const currentProcessId = `${process.pid}@${encodeURIComponent(hostname())}`;

/** Returns false for a process on another machine, which cannot be checked. */
export function isProcessDead(processId: string): boolean {
  const [pid, host] = processId.split('@');
  if (host !== currentProcessId.split('@')[1]) return false;
  try {
    process.kill(Number(pid), 0);
    return false;
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === 'ESRCH';
  }
}
