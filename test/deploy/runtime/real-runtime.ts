/** AWS's own runtime interface client, confined as on Lambda. */
import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { mkdir, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { ensureProgram, getCacheDirectory } from '../../../toolchain/programs.js';

const version = '4.0.2';
export const lambdaUserId = 993;

/** On SIGUSR2, logs what survives a collection. Resident size mostly shows when V8 last chose to collect. */
const heapProbe = `data:text/javascript,process.on('SIGUSR2', () => {
  gc(); gc();
  const { heapUsed, external } = process.memoryUsage();
  process.stdout.write('live bytes ' + (heapUsed + external) + String.fromCharCode(10));
})`;

/** It compiles, with cmake, in about a minute. */
async function ensureClient(node) {
  const directory = join(getCacheDirectory(), 'programs', `aws-lambda-ric-${version}-abi${process.versions.modules}`);
  if (existsSync(join(directory, '.installed'))) return directory;
  await mkdir(directory, { recursive: true });
  await writeFile(join(directory, 'package.json'), JSON.stringify({ allowScripts: { 'aws-lambda-ric': true } }));
  const env = { ...process.env, npm_config_nodedir: node };
  await promisify(execFile)('npm', ['install', '--no-audit', `aws-lambda-ric@${version}`], { cwd: directory, env });
  await writeFile(join(directory, '.installed'), '');
  return directory;
}

/** Not root, 1,024 descriptors, only /tmp writable, and neither the checkout nor the cache mounted. */
export async function prepareRealRuntime() {
  const node = dirname(dirname(process.execPath));
  const [client, bubblewrap] = [await ensureClient(node), await ensureProgram('bubblewrap')];
  const bindReadOnly = (from, to = from) => ['--ro-bind-try', from, to];
  return ({ root, handler, tmp }) => ({
    command: [
      ['/usr/bin/prlimit', '--nofile=1024:1024', join(bubblewrap, 'bin/bwrap')],
      ['--unshare-user', '--uid', `${lambdaUserId}`, '--gid', '990', '--cap-drop', 'ALL'],
      ['--unshare-pid', '--die-with-parent'],
      ['/usr', '/bin', '/lib', '/lib64'].flatMap((path) => bindReadOnly(path)),
      [...bindReadOnly(node, '/var/lang'), ...bindReadOnly(client, '/var/runtime'), ...bindReadOnly(root, '/var/task')],
      ['--proc', '/proc', '--dev', '/dev', '--bind', tmp, '/tmp', '--remount-ro', '/dev', '--remount-ro', '/'],
      ['--chdir', '/var/task', '/var/lang/bin/node', '--expose-gc', '--import', heapProbe],
      ['/var/runtime/node_modules/aws-lambda-ric/index.mjs'],
    ].flat(),
    env: {
      _HANDLER: handler,
      LAMBDA_TASK_ROOT: '/var/task',
      PATH: '/var/lang/bin:/usr/bin:/bin',
      AWS_EXECUTION_ENV: 'AWS_Lambda_nodejs26.x',
    },
  });
}
