import { detached } from '../ambient.ts';
import type { Topic } from '../api/index.ts';
import { RedomqError, type TopicSpec } from '../ports/index.ts';
import { checkTopic } from '../topic.ts';
import { ignore } from '../util/time.ts';
import type { Link, Supervisor } from './supervisor.ts';
import { type OpenTopic, TopicAccess } from './topic-access.ts';

export interface TopicDefaults {
  readonly autoCreate: boolean;
  readonly maxBodyBytes: number;
  readonly refreshInterval: number;
}

/** The topics that a client uses, by name, so that all its producers of one topic share one order. */
export class Topics {
  onDeclared: ((topic: TopicAccess) => unknown) | undefined;
  readonly #declared = new Set<TopicAccess>();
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
    const {
      partitions,
      replication,
      retention,
      halfMessages = false,
      autoCreate = this.#defaults.autoCreate,
    } = options;
    const { maxBodyBytes } = this.#defaults;
    const spec = { name, partitions, autoCreate, replication, retention, maxBodyBytes, halfMessages };
    const access = this.accessToStored(name, options.groups, () => spec);
    if (!this.#declared.has(access)) {
      this.#declared.add(access);
      // What the program says wins over an older row that its relay happened to meet first.
      if (access.spec !== spec) access.redeclare(spec);
      this.onDeclared?.(access);
    } else if (halfMessages !== access.spec.halfMessages) {
      throw new RedomqError('INVALID_OPTION', `Topic ${name} is declared both with and without halfMessages.`);
    }
    return access;
  }

  /** For a topic as an outbox row describes it. The first description of a name wins; groups add up. */
  accessToStored(name: string, groups: readonly string[], describe: () => TopicSpec): TopicAccess {
    const access = this.#byName.getOrInsertComputed(name, () => new TopicAccess(describe(), this.#supervisor));
    access.include(groups);
    return access;
  }

  known(name: string): TopicAccess | undefined {
    return this.#byName.get(name);
  }

  /** Opens an existing topic by its name alone, without making this client one of its users. */
  peek(name: string, link: Link): Promise<OpenTopic> {
    const { maxBodyBytes } = this.#defaults;
    const spec = {
      name,
      partitions: 1,
      replication: undefined,
      retention: undefined,
      maxBodyBytes,
      halfMessages: false,
    };
    return new TopicAccess({ ...spec, ...this.known(name)?.spec, autoCreate: false }, this.#supervisor).open(
      link.signal,
    );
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
