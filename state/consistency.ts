/**
 * Checks that a stack's commit marker, ledger and state file belong together. A record that is lost, or replaced by
 * another version of itself, would otherwise read as "no such object", and the next apply would create that object
 * again.
 */
import type { Blob, StackLocation } from './backend.ts';
import type { CommitMarker } from './commit-marker.ts';
import { StoreError } from './errors.ts';
import type { LedgerFile } from './records.ts';
import type { StateFile } from './state-file.ts';

export interface StoredRecords {
  marker: CommitMarker | undefined;
  ledger: LedgerFile;
  ledgerVersion: string | null;
  state: Blob | undefined;
  stateFile: StateFile;
  stateMd5: string | undefined;
  /** A `commit` segment of the open journal names `stateMd5`: the state file was written, and the ledger not yet. */
  isStateAnnounced: boolean;
}

export function assertConsistent(location: StackLocation, records: StoredRecords): void {
  const { stack, keys, describe } = location;
  const { marker, ledger, state, stateFile } = records;
  const expected = ledger.state;
  if (expected.objects > 0 && stateFile.objects.size === 0 && stateFile.lineage !== expected.lineage) {
    throw new StoreError(
      'state-missing',
      `${describe(keys.state)} is ${state ? 'empty' : 'missing'}, but stack ${stack} had ${expected.objects} ` +
        'object(s) in it. Restore its last good version.',
    );
  }
  if (marker && isLedgerBehindMarker(records, marker) && !isRollback(records, marker)) {
    throw new StoreError(
      'record-mismatch',
      `${describe(keys.ledger)} is older than the last commit of stack ${stack}: it ends at journal position ` +
        `${ledger.position}, and the commit marker at ${marker.position}. Restore its latest version. ` +
        'To roll the stack back instead, restore a ledger together with the earlier state file that its state.md5 names.',
    );
  }
  const cause = findStateMismatch(records);
  if (cause) {
    throw new StoreError(
      'record-mismatch',
      `${describe(keys.state)} does not belong to the ledger of stack ${stack}: ${cause}. Restore the version ` +
        `whose MD5 is ${expected.md5}. To roll the stack back instead, also restore ${describe(keys.ledger)} ` +
        'from the same moment.',
    );
  }
}

export function createMissingRecordError({ stack, describe }: StackLocation, key: string): StoreError {
  return new StoreError(
    'record-missing',
    `${describe(key)} is missing, and stack ${stack} cannot be read without it. Restore its last version.`,
  );
}

export function createMissingMarkerError({ stack, keys, describe }: StackLocation): StoreError {
  return new StoreError(
    'record-missing',
    `The commit marker of stack ${stack} is missing, so Sailplane cannot verify that ${describe(keys.state)} and ` +
      `${describe(keys.ledger)} are the latest versions. Check that they are, then rebuild the marker with ` +
      `\`sailplane unlock --stack ${stack}\`.`,
  );
}

function isLedgerBehindMarker({ ledger, ledgerVersion }: StoredRecords, marker: CommitMarker): boolean {
  if (marker.committed?.ledgerVersion === ledgerVersion) return false;
  return ledger.position < (marker.baseline?.ledgerPosition ?? marker.position);
}

/** State file and ledger were both restored, from the same moment. */
function isRollback({ ledger, state, stateMd5, isStateAnnounced }: StoredRecords, marker: CommitMarker): boolean {
  const { baseline, committed } = marker;
  // An open marker with no baseline may belong to a commit that followed a rollback.
  if (stateMd5 !== ledger.state.md5) return isStateAnnounced && !baseline;
  return baseline ? baseline.stateMd5 !== stateMd5 : committed?.stateVersion !== (state?.version ?? null);
}

/** Returns undefined if the state file is the one that the ledger names, or a later edit of it. */
function findStateMismatch(records: StoredRecords): string | undefined {
  const { marker, ledger, state, stateFile, stateMd5, isStateAnnounced } = records;
  const { md5, lineage, serial, objects, idDigest } = ledger.state;
  if (stateMd5 === md5 || isStateAnnounced || !state) return undefined;
  // An outside edit that a lock holder accepted before it was killed.
  if (stateMd5 && stateMd5 === marker?.baseline?.stateMd5) return undefined;

  const hasSameObjects = idDigest ? stateFile.computeIdDigest() === idDigest : stateFile.objects.size === objects;
  if (stateFile.lineage !== lineage) {
    return objects === 0 || hasSameObjects ? undefined : `its lineage is ${stateFile.lineage}, not ${lineage}`;
  }
  if (serial !== undefined && stateFile.serial < serial) {
    return `its serial is ${stateFile.serial}, and the ledger was written with serial ${serial}`;
  }
  const isLater = serial !== undefined && stateFile.serial > serial;
  // Without a closed marker, a higher serial could also mean that the ledger is the older record.
  if (isLater && marker?.committed) return undefined;

  const writer = stateFile.detectWriter(state.body);
  if (writer === 'sailplane') return `Sailplane wrote it in another commit, with serial ${stateFile.serial}`;
  if (isLater || hasSameObjects || (writer === 'terraform' && serial === undefined)) return undefined;
  return `it holds other objects than the ${objects} that the ledger was written with`;
}
