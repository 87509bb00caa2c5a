import { detached } from './ambient.ts';
import type { ClientEvents, DeadLetterEvent, Problem } from './api/index.ts';
import { printable, quote } from './limits.ts';
import { type ErrorCode, messageOf, RedomqError } from './ports/index.ts';

type Handler<E extends keyof ClientEvents> = (payload: ClientEvents[E]) => unknown;

/** Tells of trouble in the background: as events when it happens, and as problems while it lasts. */
export class Reporter {
  readonly #handlers: { [E in keyof ClientEvents]: Set<Handler<E>> } = {
    error: new Set(),
    retry: new Set(),
    deadLetter: new Set(),
  };
  readonly #problems = new Map<object, Problem>();
  readonly #told = new Map<object, ErrorCode>();

  handlersOf<E extends keyof ClientEvents>(event: E): Set<Handler<E>> {
    if (Object.hasOwn(this.#handlers, event)) return this.#handlers[event];
    const known = Object.keys(this.#handlers).join(', ');
    throw new RedomqError('INVALID_OPTION', `There is no event ${quote(String(event))}. The events are ${known}.`);
  }

  /** Returns whether anybody listened. */
  emit<E extends keyof ClientEvents>(event: E, payload: ClientEvents[E]): boolean {
    const handlers = [...this.#handlers[event]];
    for (const handler of handlers) {
      // A handler's failure must not break the loop that reported to it.
      detached(() => Promise.try(handler, payload)).catch((cause: unknown) => {
        warn(new RedomqError('HOOK_FAILED', `A handler of "${event}" failed: ${messageOf(cause)}`, { cause }));
      });
    }
    return handlers.length > 0;
  }

  error(error: RedomqError): void {
    if (!this.emit('error', error)) warn(error);
  }

  deadLetter(event: DeadLetterEvent): void {
    if (this.emit('deadLetter', event)) return;
    const what = `Message ${quote(event.id)} of topic ${event.topic} was dead-lettered for group ${event.group}`;
    warn({ code: 'DEAD_LETTER', message: `${what}: ${messageOf(event.error)}` });
  }

  get problems(): Problem[] {
    return [...this.#problems.values()];
  }

  /** Shows in `health()` until `recovered(owner)`. */
  degraded(owner: object, source: string, error: RedomqError): void {
    this.#problems.set(owner, { source, error, since: this.#problems.get(owner)?.since ?? Date.now() });
  }

  /** Like `degraded`, with an `error` event for each new kind of failure rather than for each try. */
  failing(owner: object, source: string, error: RedomqError): void {
    this.degraded(owner, source, error);
    if (this.#told.get(owner) === error.code) return;
    this.#told.set(owner, error.code);
    this.error(error);
  }

  recovered(owner: object): void {
    this.#problems.delete(owner);
    this.#told.delete(owner);
  }
}

function warn({ code, message }: { code: string; message: string }): void {
  process.emitWarning(printable(message, 2000), { type: 'RedomqWarning', code });
}
