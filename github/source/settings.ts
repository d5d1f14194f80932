/** The parts of `sailplane.yaml` that the source adapter needs before the manifests are compiled. */

import { DiagnosticError } from '../../model/diagnostic-error.ts';
import {
  computeStackLayout,
  createSymbolicLinkDiagnostic,
  readSettings,
  type SourceFile,
  settingsFileNames,
} from '../../stacks/index.ts';
import type { TreeListing } from './tree.ts';

export function listObserveModeStacks(files: SourceFile[]): string[] {
  const paths = files.map(({ path }) => path);
  return computeStackLayout(paths, readSettings(files)).stacks.flatMap(({ name, mode }) =>
    mode === 'observe' ? name : [],
  );
}

export function rejectSymlinkedSettings(listing: TreeListing): void {
  const link = settingsFileNames.find((path) => listing.get(path)?.link);
  if (link) throw new DiagnosticError(createSymbolicLinkDiagnostic(link));
}
