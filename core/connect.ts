import * as z from 'zod';
import type { Client, ConnectOptions } from './api/index.ts';
import { RedomqClient } from './client.ts';
import { limits, quote } from './limits.ts';
import { count, destinationName, parseOptions, positiveDuration, withMethods } from './options.ts';
import { destinationOf } from './outbox/destination.ts';
import { OutboxService } from './outbox/service.ts';
import { type BrokerUrl, type Driver, RedomqError, type Store } from './ports/index.ts';
import { needsStore, Runtime } from './runtime.ts';
import { heldSends } from './transaction/medium.ts';
import { parseUrl } from './url.ts';

/** Drivers by URL scheme, each loaded only when its scheme is used. */
export type DriverTable = Readonly<Record<string, () => Promise<Driver>>>;

const connectOptions = z.strictObject({
  url: z.union([z.string(), z.instanceof(URL).transform(String)], 'expected a string or a URL').optional(),
  drivers: z.record(z.string(), withMethods<Driver>('a driver', 'connect')).default({}),
  store: withMethods<Store>('a store, such as postgres(pool)', 'open').optional(),
  outbox: z.enum(['transactions', 'always']).optional(),
  relay: z.boolean().optional(),
  destination: destinationName.optional(),
  autoCreate: z.boolean().default(true),
  maxBodyBytes: count.max(2 ** 28).default(limits.bodyBytes),
  sendBufferBytes: count.default(32 * 2 ** 20),
  connectTimeout: positiveDuration.default(10_000),
  refreshInterval: positiveDuration.default(15_000),
});

export async function connectWith(
  builtIn: DriverTable,
  given?: string | URL | ConnectOptions<unknown>,
): Promise<Client<unknown>> {
  const options = typeof given === 'string' || given instanceof URL ? { url: given } : given;
  const settings = parseOptions('connect()', connectOptions, options);
  const written = settings.url ?? process.env['REDOMQ_URL'];
  if (!written?.trim()) {
    throw new RedomqError('INVALID_URL', 'No broker URL was given. Pass one to connect(), or set REDOMQ_URL.');
  }
  const url = parseUrl(written);
  const { store, outbox = 'transactions', relay = true, destination = destinationOf(url) } = settings;
  const storeOption = (['outbox', 'relay', 'destination'] as const).find((name) => settings[name] !== undefined);
  if (!store && storeOption) throw needsStore(`The option ${storeOption}`);

  const runtime = new Runtime(await findDriver(url, builtIn, settings.drivers), url, settings);
  try {
    await runtime.supervisor.start({ duringOutage: store !== undefined });
    if (!store) return new RedomqClient<unknown, unknown>(runtime, heldSends(runtime.sender));
    const service = new OutboxService(runtime, await store.open({ relays: relay }), {
      ...settings,
      outbox,
      relay,
      destination,
    });
    return new RedomqClient(runtime, service.medium, service);
  } catch (error) {
    runtime.topics.close();
    await runtime.supervisor.close();
    throw error;
  }
}

async function findDriver(url: BrokerUrl, builtIn: DriverTable, added: Record<string, Driver>): Promise<Driver> {
  const loaders = new Map(Object.entries(builtIn));
  for (const [scheme, driver] of Object.entries(added)) {
    loaders.set(scheme.toLowerCase().replace(/:$/, ''), () => Promise.resolve(driver));
  }
  const driver = await loaders.get(url.scheme)?.();
  if (!driver) {
    const known = [...loaders.keys()].map((scheme) => `${scheme}:`).join(', ');
    throw new RedomqError('INVALID_URL', `No backend has the scheme ${quote(url.scheme)}. The schemes are ${known}.`);
  }
  const { parameters = [] } = driver;
  const unknown = Object.keys(url.parameters).find((name) => !parameters.includes(name));
  if (unknown !== undefined) {
    const known = parameters.length > 0 ? `takes only ${parameters.join(', ')}` : 'takes none';
    throw new RedomqError('INVALID_URL', `Unknown URL parameter ${quote(unknown)}: ${url.scheme}: ${known}.`);
  }
  return driver;
}
