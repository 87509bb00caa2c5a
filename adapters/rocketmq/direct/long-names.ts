// A name that had to be shortened is kept on the name servers, so that listings can give it in full.
import { unescape } from '../names.ts';
import { parseBody } from './frame.ts';
import type { NameServers } from './name-servers.ts';
import { Status } from './protocol.ts';

const namespace = 'REDOMQ_NAMES_1';

export async function rememberName(nameServers: NameServers, native: string, name: string): Promise<void> {
  if (unescape(native) !== name) await nameServers.tell('putValue', { namespace, key: native, value: name });
}

export async function forgetName(nameServers: NameServers, native: string, name: string): Promise<void> {
  if (unescape(native) !== name) await nameServers.tell('deleteValue', { namespace, key: native });
}

/** The names of native topics, or the qualified names of native groups. */
export async function recallNames(nameServers: NameServers, natives: readonly string[]): Promise<string[]> {
  const reply = await nameServers.ask('values', { namespace }, { expect: [Status.notFound] });
  const table = reply.code === Status.ok ? parseBody<{ table: Record<string, string> }>(reply).table : {};
  return natives.map((native) => (Object.hasOwn(table, native) ? table[native]! : unescape(native)));
}
