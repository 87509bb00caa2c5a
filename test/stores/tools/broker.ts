import { file } from '../../../adapters/builtin/index.ts';
import { lent } from '../../../conformance/tools/lent.ts';
import { overridingConnection, overridingHandle } from '../../../conformance/tools/overriding.ts';
import { type AppendFailure, type Connection, type Driver, RedomqError } from '../../../core/ports/index.ts';
import type { Client, Message } from '../../../index.ts';
import { type Site, until } from './site.ts';

/** The site's broker for any number of clients, which can be put out of reach or made to refuse one body. */
export function sharedBroker(site: Site) {
  const switches = { isDown: false, refusedBody: undefined as string | undefined };
  const cleanUp = site.use(new AsyncDisposableStack());
  let folder: Promise<Connection> | undefined;
  const driver: Driver = {
    parameters: site.setup.broker?.driver.parameters,
    async connect(url, signal) {
      if (switches.isDown) throw new RedomqError('UNREACHABLE', 'The broker is down.');
      const owner = () => (folder ??= file.connect(url, signal).then((opened) => cleanUp.use(opened)));
      const connection = await (site.setup.broker?.driver ?? lent(file, owner)).connect(url, signal);
      return overridingConnection(connection, {
        async openTopic(spec, opening) {
          const handle = await connection.openTopic(spec, opening);
          return overridingHandle(handle, {
            async append(records, appending) {
              const bad = records.findIndex(({ body }) => Buffer.from(body!).toString() === switches.refusedBody);
              if (bad < 0) return handle.append(records, appending);
              const isRefused = (index: number) => index >= bad && records[index]!.key === records[bad]!.key;
              const others = records.filter((_, index) => !isRefused(index));
              if (others.length > 0) await handle.append(others, appending);
              const failure: AppendFailure = { error: new RedomqError('BROKER_REFUSED', 'Never.'), stored: 'no' };
              return new Map([...records.keys()].filter(isRefused).map((index) => [index, failure]));
            },
          });
        },
      });
    },
  };
  return Object.assign(switches, { drivers: { [site.brokerUrl.split(':')[0]!]: driver } });
}

/** Consumes the site's topic. */
export async function listen(site: Site, mq: Client<any, any>) {
  const messages: Message<any>[] = [];
  await mq.consume(site.topic, { group: 'g' }, (message) => void messages.push(message));
  const bodies = () => messages.map(({ body }) => body).filter((body) => body !== 'last');
  let ends = 0;
  return {
    messages,
    bodies,
    arrived: (count: number) => until(`${count} messages arrive`, () => bodies().length >= count),
    /** All that will ever arrive for these keys: a last message of each is sent behind it, and awaited. */
    async all(keys: readonly (string | number)[] = ['k'], sender = mq) {
      await sender.transaction((tx) => Promise.all(keys.map((key) => tx.send(site.topic, 'last', { key }))));
      ends += keys.length;
      await until('the last messages arrive', () => messages.length - bodies().length >= ends);
      return bodies();
    },
  };
}
