import { launch } from '../../conformance/launcher/index.ts';
import { withServer } from '../conformance/servers.ts';
import { testStore } from './suite.ts';

const ownServer = () => launch('postgres', { own: true });

await withServer('postgres', ({ url }) => testStore({ kind: 'postgres', url, ownServer }));
