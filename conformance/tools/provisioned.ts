import type { Connection, Driver, TopicHandle } from '../../core/ports/index.ts';

/** The same handle with some methods replaced. A driver's handle may be a class, which spreading would strip. */
export function overriding(handle: TopicHandle, methods: Partial<TopicHandle>): TopicHandle {
  return {
    partitions: handle.partitions,
    limits: handle.limits,
    halfMessages: handle.halfMessages,
    partitionOf: (key) => handle.partitionOf(key),
    append: (records, signal) => handle.append(records, signal),
    ensureGroup: (group, signal) => handle.ensureGroup(group, signal),
    subscribe: (group, sink, signal) => handle.subscribe(group, sink, signal),
    ...methods,
  };
}

/** For a URL that can create nothing: `operator` makes each topic and group just before the driver looks for it. */
export function provisioned(driver: Driver, operator: () => Promise<Connection>): Driver {
  return {
    parameters: driver.parameters,
    async connect(url, connecting) {
      const connection = await driver.connect(url, connecting);
      return {
        capabilities: connection.capabilities,
        admin: connection.admin,
        failed: connection.failed,
        [Symbol.asyncDispose]: () => connection[Symbol.asyncDispose](),
        async openTopic(spec, opening) {
          if (!spec.autoCreate) return connection.openTopic(spec, opening);
          const made = await (await operator()).openTopic(spec, opening);
          const handle = await connection.openTopic(spec, opening);
          return overriding(handle, {
            async ensureGroup(group, signal) {
              await made.ensureGroup(group, signal);
              await handle.ensureGroup(group, signal);
            },
          });
        },
      };
    },
  };
}
