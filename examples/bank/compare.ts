// Says whether the two ledgers agree, and exits with 1 if they do not.
import { openPool } from './shared.ts';

await using pool = openPool(1);
const { rows } = await pool.query(`SELECT
  (SELECT count(*)::integer FROM bank_transfers) AS committed,
  (SELECT count(*)::integer FROM mirror_entries) AS applied,
  (SELECT count(*)::integer FROM (TABLE bank_accounts EXCEPT TABLE mirror_accounts) AS accounts) AS differing
`);
const { committed, applied, differing } = rows[0];

console.log(`${committed} transfers committed, ${applied} applied; ${differing} accounts differ.`);
if (committed !== applied || differing > 0) process.exitCode = 1;
