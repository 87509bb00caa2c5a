import { pathToFileURL } from 'node:url';
import { connect } from '../../index.ts';
import type { Client, Site } from '../peer.ts';
import { clientOf } from './redomq.ts';

export const fileUrl = (site: Site) => pathToFileURL(`${site.folder}/data`);

export async function open(site: Site): Promise<Client> {
  return clientOf(await connect(fileUrl(site)), site);
}
