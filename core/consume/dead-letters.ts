import type { DeadLetterInfo, Topic } from '../api/index.ts';
import { printable } from '../limits.ts';
import { own, sendersProperties, sentAt } from '../own-properties.ts';
import { deadLetters } from '../own-topics.ts';
import { messageOf, RedomqError } from '../ports/index.ts';
import { Outgoing } from '../produce/outgoing.ts';
import { defaultSendTimeout } from '../produce/sender.ts';
import type { Runtime } from '../runtime.ts';
import type { TopicAccess } from '../supervise/topic-access.ts';
import { pause, recoveryDelay } from '../util/time.ts';
import type { Doom, Job } from './job.ts';

/** Stores a group's dead letters. */
export class DeadLetterWriter {
  readonly #runtime: Runtime;
  readonly #topic: Topic<unknown, unknown>;
  readonly #group: string;

  constructor(runtime: Runtime, topic: Topic<unknown, unknown>, group: string) {
    this.#runtime = runtime;
    this.#topic = topic;
    this.#group = group;
  }

  /** Keeps trying while the lease lasts. Resolves to whether it is stored: until then the job must not be finished. */
  async write(job: Job, { reason, error: thrown }: Doom): Promise<boolean> {
    const { sender, reporter } = this.#runtime;
    const { id, tenure, record } = job;
    const { key } = record;
    const info: DeadLetterInfo = {
      topic: this.#topic.name,
      group: this.#group,
      partition: tenure.partition,
      reason,
      error: printable(messageOf(thrown), 1000),
      attempts: job.attempts,
      at: Date.now(),
    };
    const properties = {
      ...sendersProperties(record.properties, own.tag, own.sequence),
      [own.sent]: String(sentAt(record)),
      [own.deadLetter]: JSON.stringify({ version: 1, ...info }),
    };
    const target = this.#target();
    try {
      for (let failures = 1; ; failures++) {
        try {
          const letter = new Outgoing(target, { id, key, timestamp: Date.now(), body: record.body, properties });
          await sender.send([letter], undefined, { timeout: defaultSendTimeout, signal: tenure.signal });
          reporter.deadLetter({ ...info, id, key, error: thrown });
          return true;
        } catch (cause) {
          if (tenure.isLeaving) return false;
          const message = `Cannot store a dead letter in ${target.spec.name}, so its key waits: ${messageOf(cause)}`;
          const error = new RedomqError((cause as RedomqError).code, message, { cause });
          reporter.failing(job, `dead letters ${info.topic}/${info.group}`, error);
          await pause(recoveryDelay(failures), tenure.signal);
        }
      }
    } finally {
      reporter.recovered(job);
    }
  }

  /** It must take whatever the source does, whose senders may have a higher limit than this client. */
  #target(): TopicAccess {
    const { topics } = this.#runtime;
    const { spec, current } = topics.accessTo(this.#topic);
    const { name, options } = deadLetters(this.#topic, this.#group);
    const { partitions, retention, groups } = options;
    const maxBodyBytes = Math.max(spec.maxBodyBytes, current?.handle.limits.recordBytes ?? 0);
    const describe = () => ({ ...spec, name, partitions, retention, maxBodyBytes, halfMessages: false });
    return topics.accessToStored(name, groups, describe);
  }
}
