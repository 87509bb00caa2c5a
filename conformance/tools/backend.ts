import type { BrokerUrl, Capabilities, Connection, Driver } from '../../core/ports/index.ts';
import { connect, RedomqError } from '../../index.ts';
import type { Harness } from '../harness.ts';

/** What one look at a backend tells. */
export interface Backend {
  readonly capabilities: Capabilities;
  readonly administers: boolean;
  readonly address: BrokerUrl;
}

export const neverAborted = (): AbortSignal => new AbortController().signal;

/** The options that make `connect` use this driver for this URL. */
export function through(url: string, driver: Driver) {
  return { url, drivers: { [url.slice(0, url.indexOf(':'))]: driver } };
}

/** The URL as the core hands it to the driver. Nothing is contacted. */
export async function addressOf(url: string, { parameters }: Driver): Promise<BrokerUrl> {
  let address: BrokerUrl | undefined;
  const stop = (parsed: BrokerUrl) => {
    address = parsed;
    return Promise.reject(new RedomqError('UNSUPPORTED', 'Only the URL was wanted.'));
  };
  const refusal: unknown = await connect(through(url, { parameters, connect: stop })).catch((error: unknown) => error);
  if (!address) throw refusal;
  return address;
}

/** A connection with no client on top of it. */
export async function openConnection(url: string, driver: Driver): Promise<Connection> {
  return driver.connect(await addressOf(url, driver), neverAborted());
}

export async function probe(harness: Harness): Promise<Backend> {
  await using cleanup = new AsyncDisposableStack();
  const { url, driver } = cleanup.adopt(await harness.create(), (target) => target[Symbol.asyncDispose]?.());
  const { capabilities, admin } = cleanup.use(await openConnection(url, driver));
  return { capabilities, administers: admin !== undefined, address: await addressOf(url, driver) };
}
