// A driver's objects may be instances of classes, whose methods spreading would leave behind.
import type { Connection, Driver, TopicHandle } from '../../core/ports/index.ts';

export function overridingConnection(connection: Connection, changes: Partial<Connection>): Connection {
  return {
    capabilities: connection.capabilities,
    admin: connection.admin,
    failed: connection.failed,
    openTopic: (spec, signal) => connection.openTopic(spec, signal),
    findTopics: (names, signal) => connection.findTopics(names, signal),
    [Symbol.asyncDispose]: () => connection[Symbol.asyncDispose](),
    ...changes,
  };
}

export function overridingHandle(handle: TopicHandle, changes: Partial<TopicHandle>): TopicHandle {
  return {
    partitions: handle.partitions,
    limits: handle.limits,
    halfMessages: handle.halfMessages,
    partitionOf: (key) => handle.partitionOf(key),
    append: (records, signal) => handle.append(records, signal),
    ensureGroup: (group, signal) => handle.ensureGroup(group, signal),
    subscribe: (group, sink, signal) => handle.subscribe(group, sink, signal),
    ...changes,
  };
}

export function overridingDriver(driver: Driver, changes: (connection: Connection) => Partial<Connection>): Driver {
  return {
    parameters: driver.parameters,
    async connect(url, signal) {
      const connection = await driver.connect(url, signal);
      return overridingConnection(connection, changes(connection));
    },
  };
}
