// Makes the two ledgers, with 1,000 in each account.
import { accounts, openPool } from './shared.ts';

await using pool = openPool(1);
await pool.query(`
  CREATE TABLE bank_accounts (id integer PRIMARY KEY, balance integer NOT NULL CHECK (balance >= 0));
  CREATE TABLE bank_transfers (
    id serial PRIMARY KEY, payer integer NOT NULL, payee integer NOT NULL, amount integer NOT NULL, runs integer NOT NULL
  );
  INSERT INTO bank_accounts SELECT generate_series(1, ${accounts}), 1000;

  -- Nothing here stops a transfer from being applied twice. That is left to the inbox.
  CREATE TABLE mirror_accounts (id integer PRIMARY KEY, balance integer NOT NULL);
  CREATE TABLE mirror_entries (id serial PRIMARY KEY, transfer integer NOT NULL);
  INSERT INTO mirror_accounts SELECT * FROM bank_accounts;
`);
console.log(`Opened ${accounts} accounts.`);
