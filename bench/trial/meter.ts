/** What one contender made in one round. */
export interface Sample {
  /** Messages a second. A work that sets its own pace has none. */
  readonly rate?: number;
  /** In milliseconds. */
  readonly p50?: number;
  readonly p99?: number;
  /** Microseconds a message, on all the process's threads. */
  readonly cpu: number;
  /** The process's peak resident size, in MB. */
  readonly memory: number;
  readonly duplicates?: number;
}

const WARM_UP_SHARE = 0.2;

/** Times a run from the end of its warm-up to its last message. */
export class Meter {
  readonly #messages: number;
  readonly #warmUp: number;
  readonly #latencies: number[] = [];
  #done = 0;
  #first: Reading | undefined;
  #last: Reading | undefined;

  constructor(messages: number) {
    this.#messages = messages;
    this.#warmUp = messages * WARM_UP_SHARE;
  }

  count(messages: number, latency?: number): void {
    this.#done += messages;
    if (this.#first && latency !== undefined) this.#latencies.push(latency);
    if (!this.#first && this.#done >= this.#warmUp) this.#first = read(this.#done);
    if (this.#done === this.#messages) this.#last = read(this.#done);
  }

  sample(): Sample {
    const [first, last] = [this.#first, this.#last];
    if (!first || !last || last.done === first.done) throw new Error('The run was too short to time. Raise --scale.');
    const memory = (process.resourceUsage().maxRSS * 1024) / 1e6;
    const timed = last.done - first.done;
    const latencies = Float64Array.from(this.#latencies).sort();
    const percentile = (share: number) => latencies[Math.ceil(share * latencies.length) - 1];
    return {
      rate: (1000 * timed) / (last.time - first.time),
      p50: percentile(0.5),
      p99: percentile(0.99),
      cpu: (last.cpu - first.cpu) / timed,
      memory,
    };
  }
}

type Reading = ReturnType<typeof read>;

function read(done: number) {
  const { user, system } = process.cpuUsage();
  return { done, time: performance.now(), cpu: user + system };
}
