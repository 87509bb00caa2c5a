import { detached } from '../ambient.ts';
import type { Topic } from '../api/index.ts';
import { checkTopic } from '../topic.ts';
import { ignore } from '../util/time.ts';
import type { Supervisor } from './supervisor.ts';
import { TopicAccess } from './topic-access.ts';

export interface TopicDefaults {
  readonly autoCreate: boolean;
  readonly maxBodyBytes: number;
  readonly refreshInterval: number;
}

/** The topics that a client uses, by name, so that all its producers of one topic share one order. */
export class Topics {
  readonly #byName = new Map<string, TopicAccess>();
  readonly #supervisor: Supervisor;
  readonly #defaults: TopicDefaults;
  #refreshTimer: NodeJS.Timeout | undefined;

  constructor(supervisor: Supervisor, defaults: TopicDefaults) {
    this.#supervisor = supervisor;
    this.#defaults = defaults;
    this.#refreshTimer = detached(() => setTimeout(() => void this.#refresh(), defaults.refreshInterval).unref());
  }

  accessTo(topic: Topic<unknown, unknown>): TopicAccess {
    const { name, options } = checkTopic(topic);
    const access = this.#byName.getOrInsertComputed(name, () => {
      const {
        partitions,
        replication,
        retention,
        halfMessages = false,
        autoCreate = this.#defaults.autoCreate,
      } = options;
      const { maxBodyBytes } = this.#defaults;
      const spec = { name, partitions, autoCreate, replication, retention, maxBodyBytes, halfMessages };
      return new TopicAccess(spec, this.#supervisor);
    });
    access.include(topic);
    return access;
  }

  close(): void {
    clearTimeout(this.#refreshTimer);
    this.#refreshTimer = undefined;
  }

  async #refresh(): Promise<void> {
    for (const access of this.#byName.values()) await access.refresh().catch(ignore);
    this.#refreshTimer?.refresh();
  }
}
