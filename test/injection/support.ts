import { DatabaseSync } from 'node:sqlite';

/** Holds whoever passes until it is opened. */
export function gate() {
  const [reached, opened] = [Promise.withResolvers<void>(), Promise.withResolvers<void>()];
  return { reached: reached.promise, open: opened.resolve, pass: () => (reached.resolve(), opened.promise) };
}

export function ledger() {
  const db = new DatabaseSync(':memory:');
  db.exec('CREATE TABLE entries (n INTEGER)');
  const rows = () =>
    db
      .prepare('SELECT n FROM entries ORDER BY n')
      .all()
      .map(({ n }) => n);
  return { db, rows };
}

export const book = (tx, n) => tx.db.prepare('INSERT INTO entries VALUES (?)').run(n);
