// Sends the bank's committed messages to the broker. Any client with the store does, so there is nothing to call.
import { connect } from 'redomq';
import { postgres } from 'redomq/postgres';
import { interrupted, openPool } from './shared.ts';

await using pool = openPool(4);
await using mq = await connect({ store: postgres(pool) });
mq.on('error', (error) => console.error(error.message));

console.log('Relaying.');
await interrupted();
