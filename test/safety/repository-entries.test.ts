import { assignEntries, getRoleNames, mayBeServed } from '../../github/repositories/entries.ts';

/** A repository that was first served as `listedAs`, and is now called `name`. */
const served = (id, listedAs, name = listedAs) => ({
  id,
  name,
  formerNames: name === listedAs ? [] : [listedAs],
  storageName: listedAs,
  listedAs,
  roleName: listedAs,
});
const unserved = (id, name) => ({ id, name, formerNames: [], storageName: `${name}.${id}` });
const list = (...keys) => Object.fromEntries(keys.map((key) => [key, {}]));
const takenOver = [served(1, 'o/a', 'o/b'), unserved(2, 'o/a')];

test.each([
  ['an entry stays with its renamed repository', takenOver, list('o/a'), ['o/a', undefined]],
  ['listing the new name frees the old one', takenOver, list('o/a', 'O/B'), ['O/B', 'o/a']],
  ['an id moves an entry', takenOver, { 'o/a': { id: 2 } }, [undefined, 'o/a']],
  [
    'swapped names swap no entries',
    [served(1, 'o/a', 'o/b'), served(2, 'o/b', 'o/a')],
    list('o/a', 'o/b'),
    ['o/a', 'o/b'],
  ],
  [
    'a chain of renames moves each',
    [served(2, 'o/b', 'o/a'), served(1, 'o/a', 'o/c')],
    list('o/a', 'o/c'),
    ['o/a', 'o/c'],
  ],
  ['a removed entry serves nothing', [served(1, 'o/a')], list('o/z'), [undefined]],
])('%s', (_, records, entries, expected) => {
  expect(assignEntries(records, entries).map(({ listedAs }) => listedAs)).toEqual(expected);
  expect(records.map(({ id }) => mayBeServed(records, entries, id))).toEqual(expected.map(Boolean));
});

test.each([
  ['registered', takenOver],
  ['not registered yet', takenOver.slice(0, 1)],
])('a rename keeps the roles, and a successor that is %s gets others', (_, records) => {
  expect(Object.fromEntries(getRoleNames(records, list('o/a', 'o/b')))).toEqual({ 'o/a': 'o/a.2', 'o/b': 'o/a' });
});
