/** Symbolic links are never followed, in Git or in a working tree. */
import { createError, createWarning, type Diagnostic } from '../../model/diagnostic.ts';
import { settingsFileNames } from '../settings/settings.ts';

/** A linked settings file is an error: ignoring it would disable observe mode, `exclude` and `approvers`. */
export function createSymbolicLinkDiagnostic(file: string): Diagnostic {
  const cause = 'is a symbolic link, and links are not followed.';
  return settingsFileNames.includes(file)
    ? createError('symbolic-link', { file, line: 1 }, `${file} ${cause} Replace the link with its target.`)
    : createWarning(
        'symbolic-link',
        { file, line: 1 },
        `This ${cause} If its target has manifests, replace the link with the target.`,
      );
}
