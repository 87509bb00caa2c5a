import type { IncomingRecord, Lease, PartitionSink, RedomqError, Sink } from '../../core/ports/index.ts';

/** What passed between a driver and the core on the consuming side. */
export interface Deliveries {
  readonly delivered: IncomingRecord[];
  /** The ids that the core has acknowledged, whether or not the broker has heard yet. */
  readonly acked: (string | undefined)[];
  /** Stands in for the driver's `ack`, which is `pass`. */
  onAck: (confirm: boolean | undefined, pass: () => Promise<void>) => Promise<void>;
  /** Lets records go on arriving after a pause, as those already on their way would. */
  readonly ignoresPause: boolean;
  /** Changes a record on its way to the core. */
  rewrite: (record: IncomingRecord) => IncomingRecord;
}

/** One subscription, watched. */
export class TappedSink implements Sink {
  readonly #core: Sink;
  readonly #log: Deliveries;
  readonly #leases = new Set<Pick<PartitionSink, 'lost'>>();
  #severed = false;

  constructor(core: Sink, log: Deliveries) {
    this.#core = core;
    this.#log = log;
  }

  assigned<Receipt>(lease: Lease<Receipt>): PartitionSink<Receipt> {
    if (this.#severed) return { deliver() {}, drain: () => Promise.resolve(), lost() {} };
    const records: IncomingRecord<Receipt>[] = [];
    let acked = 0;
    // The core gets each record's index as its receipt, which shows how far an ack reaches.
    const core = this.#core.assigned<number>({
      partition: lease.partition,
      pause: () => (this.#log.ignoresPause ? undefined : lease.pause()),
      resume: () => lease.resume(),
      ack: (index, confirm) => {
        for (; acked <= index; acked++) this.#log.acked.push(records[acked]!.id);
        return this.#log.onAck(confirm, () => lease.ack(records[index]!.receipt, confirm));
      },
    });
    this.#leases.add(core);
    return {
      deliver: (batch) => {
        if (this.#severed) return;
        const passed = batch.map((record) => {
          const { id, key, timestamp, body, properties } = this.#log.rewrite(record);
          this.#log.delivered.push(record);
          return { id, key, timestamp, body, properties, receipt: records.push(record) - 1 };
        });
        core.deliver(passed);
      },
      drain: async () => {
        if (!this.#severed) await core.drain();
        this.#leases.delete(core);
      },
      lost: () => {
        if (this.#leases.delete(core)) core.lost();
      },
    };
  }

  failed(error: RedomqError): void {
    if (!this.#severed) this.#core.failed(error);
  }

  report(error: RedomqError): void {
    this.#core.report(error);
  }

  declinesWork(): boolean {
    return this.#core.declinesWork?.() ?? false;
  }

  /** Tells the core that every lease is lost, and the subscription with them. */
  sever(error: RedomqError): void {
    this.#severed = true;
    for (const core of this.#leases) core.lost();
    this.#leases.clear();
    this.#core.failed(error);
  }
}
