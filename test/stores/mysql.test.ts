import { launch } from '../../conformance/launcher/index.ts';
import { withServer } from '../conformance/servers.ts';
import { testStore } from './suite.ts';

const ownServer = () => launch('mysql', { own: true });

await withServer('mysql', ({ url }) => testStore({ kind: 'mysql', url, ownServer }));
