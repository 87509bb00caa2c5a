import type { Order } from './order.ts';

export const GROUP = 'bench';

/** Where one process of a trial works. */
export interface Site {
  readonly url: string;
  /** New for each trial. It names the queue or the table too. */
  readonly topic: string;
  /** Empty when the trial begins. */
  readonly folder: string;
  /** The trial's first process creates the topic. */
  readonly creates: boolean;
  /** It leaves a backlog for the next process to consume. */
  readonly backlog: boolean;
  readonly consumes: boolean;
  /** Listeners wait, so the client should run as many at once as key order lets it. */
  readonly slowListener: boolean;
  /** Picks one way to use a client that has several. */
  readonly variant: string | undefined;
}

/** Returns a promise only if it waits. */
export type Listener = (order: Order) => Promise<void> | undefined;

/** A client, used as its own users would. It needs only the methods that its works call. */
export interface Client {
  /** Resolves once the message is acknowledged, or its transaction has committed. */
  send?(order: Order): Promise<unknown>;
  sendBatch?(orders: Order[]): Promise<unknown>;
  /** Resolves once it has started. A message is acknowledged after its listener has finished. */
  consume?(listener: Listener): Promise<unknown>;
  /** Shows what was stored, for a client that consumes too slowly or not at all. */
  audit?(listener: Listener): Promise<unknown>;
  close(): Promise<unknown>;
}

/** What each file of `peers/` exports. */
export interface Peer {
  open(site: Site): Promise<Client>;
}
