import type { ResequenceOptions } from '../api/index.ts';
import { quote } from '../limits.ts';
import { numberIn, own } from '../own-properties.ts';
import { messageOf, RedomqError } from '../ports/index.ts';
import type { Job } from './job.ts';

/** Past this many keys in a partition, the place of those that have been idle longest is forgotten. */
const rememberedKeys = 20_000;
const rememberedGaps = 64;

export type ResequenceSettings = ResequenceOptions & Required<Pick<ResequenceOptions, 'wait' | 'first'>>;

export interface ResequenceHost {
  /** The job's turn has come, or its fate is set. */
  emit(job: Job): void;
  dispatch(): void;
  /** Whether a missing number may be there, kept out of the window by a pause or by another message's retry. */
  isBlind(job: Job): boolean;
  report(error: RedomqError): void;
}

interface KeyState {
  /** Unset until the key's place is known. */
  next: number | undefined;
  /** The numbers that were given up on, as [from, to). One of them is late; any other below `next` is a repeat. */
  readonly gaps: [number, number][];
  readonly held: Map<number, Job>;
  timer: NodeJS.Timeout | undefined;
  /** The lease under which it was last used. */
  lease: number;
}

/** Puts one partition's messages in the order of their `sequence`, key by key. What it holds stays unacknowledged. */
export class Resequencer {
  readonly #settings: ResequenceSettings;
  readonly #host: ResequenceHost;
  /** In the order of last use. */
  readonly #keys = new Map<string, KeyState>();
  #lease = 0;

  constructor(settings: ResequenceSettings, host: ResequenceHost) {
    this.#settings = settings;
    this.#host = host;
  }

  add(job: Job): void {
    const { key } = job;
    const { properties } = job.record;
    const sequence = numberIn(properties, own.sequence);
    // A redriven message left its key's order when it was dead-lettered.
    if (key === undefined || sequence === undefined || properties?.[own.onlyGroup]) return this.#host.emit(job);
    const state = this.#stateOf(key);
    if (state.held.has(sequence)) {
      job.passOver();
      return this.#host.emit(job);
    }
    state.held.set(sequence, job);
    if (state.next === undefined && !this.#settings.next && sequence <= this.#settings.first) skipTo(state, sequence);
    if (state.next !== undefined && sequence < state.next) this.#dismiss(state, sequence);
    this.#release(key, state);
  }

  /**
   * Goes on under a new lease, after one that ended with all its messages finished. Some brokers end every idle lease,
   * and without this each lull would make a key wait, and let its repeats through.
   */
  renew(): this {
    this.#lease++;
    return this;
  }

  /** Returns the jobs that it held, and forgets everything. */
  close(): Job[] {
    const states = [...this.#keys.values()];
    this.#keys.clear();
    for (const { timer } of states) clearTimeout(timer);
    return states.flatMap(({ held }) => [...held.values()]);
  }

  #stateOf(key: string): KeyState {
    const known = this.#keys.get(key);
    const state = known ?? { next: undefined, gaps: [], held: new Map(), timer: undefined, lease: -1 };
    this.#keys.delete(key);
    if (this.#keys.size >= rememberedKeys) this.#forgetIdlest();
    this.#keys.set(key, state);
    const isNewHere = state.lease !== this.#lease;
    state.lease = this.#lease;
    if (isNewHere && this.#settings.next) {
      // Another member may have had the key meanwhile.
      state.next = undefined;
      void this.#lookUp(key, state);
    }
    return state;
  }

  #forgetIdlest(): void {
    for (const [key, { held }] of this.#keys) {
      if (held.size === 0) this.#keys.delete(key);
      if (this.#keys.size < rememberedKeys * 0.9) return;
    }
  }

  async #lookUp(key: string, state: KeyState): Promise<void> {
    try {
      const { first } = this.#settings;
      const { lease } = state;
      const known = await this.#settings.next!(key);
      if (!Number.isSafeInteger(known ?? first)) throw new TypeError('it did not return a whole number');
      if (this.#keys.get(key) !== state || state.lease !== lease || state.next !== undefined) return;
      if (known === undefined || known === null) skipTo(state, first);
      else state.next = known;
      for (const sequence of state.held.keys()) if (sequence < state.next!) this.#dismiss(state, sequence);
      this.#release(key, state);
      this.#host.dispatch();
    } catch (cause) {
      const message = `resequence.next failed for key ${quote(key)}, which starts at its lowest number: ${messageOf(cause)}`;
      this.#host.report(new RedomqError('HOOK_FAILED', message, { cause }));
    }
  }

  #dismiss(state: KeyState, sequence: number): void {
    const job = state.held.get(sequence)!;
    state.held.delete(sequence);
    if (state.gaps.some(([from, to]) => from <= sequence && sequence < to)) {
      const error = new RedomqError(
        'SEQUENCE_GAP',
        `Number ${sequence} came after its key had gone on to ${state.next}.`,
      );
      job.fate = { reason: 'late', error };
    } else {
      job.passOver();
    }
    this.#host.emit(job);
  }

  #release(key: string, state: KeyState): void {
    const before = state.next;
    for (let job; state.next !== undefined && (job = state.held.get(state.next));) {
      state.held.delete(state.next++);
      this.#host.emit(job);
    }
    if (state.held.size === 0 || state.next !== before) {
      clearTimeout(state.timer);
      state.timer = undefined;
    }
    if (state.held.size > 0) state.timer ??= setTimeout(() => this.#giveUp(key, state), this.#settings.wait);
  }

  #giveUp(key: string, state: KeyState): void {
    const { next } = state;
    const lowest = state.held.keys().reduce((a, b) => Math.min(a, b));
    if (this.#host.isBlind(state.held.get(lowest)!)) return void state.timer!.refresh();
    skipTo(state, lowest);
    this.#release(key, state);
    if (next !== undefined) {
      const missing = lowest - next === 1 ? `number ${next}` : `numbers ${next} to ${lowest - 1}`;
      const message = `Key ${quote(key)} goes on without ${missing}, which this member has waited ${this.#settings.wait} ms for.`;
      this.#host.report(new RedomqError('SEQUENCE_GAP', message));
    }
    this.#host.dispatch();
  }
}

function skipTo(state: KeyState, sequence: number): void {
  const { gaps } = state;
  gaps.push([state.next ?? 0, sequence]);
  // Merging may dead-letter a repeat, where forgetting would drop a late one.
  if (gaps.length > rememberedGaps) gaps.splice(0, 2, [gaps[0]![0], gaps[1]![1]]);
  state.next = sequence;
}
