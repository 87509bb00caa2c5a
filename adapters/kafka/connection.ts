import { type BrokerUrl, type Connection, RedomqError, type Sink } from '../../core/ports/index.ts';
import { adminOf } from './admin/index.ts';
import { Cluster } from './cluster.ts';
import { Member } from './consume/member.ts';
import { loadKafkajs } from './kafkajs.ts';
import { groupIdOf } from './names.ts';
import { ensureGroup } from './offsets.ts';
import { Appender } from './send/appender.ts';
import { partitionOf } from './send/partitioner.ts';
import { settingsOf } from './settings.ts';
import { findTopics, openTopic } from './topics.ts';

// One request for all partitions of a broker is much cheaper than one each, hence one lane.
const capabilities = { history: true, shared: true, window: Infinity, readsAhead: true, appendLanes: 1 };

export async function connect(url: BrokerUrl, signal: AbortSignal): Promise<Connection> {
  const settings = await settingsOf(url);
  const cluster = new Cluster(await loadKafkajs(), settings);
  try {
    await cluster.brokers(signal);
  } catch (error) {
    cluster[Symbol.dispose]();
    if ((error as RedomqError).code !== 'CONNECTION_LOST' || settings.sasl) throw error;
    // A SASL listener tells its versions to anyone, and hangs up on the next question without a word.
    const hint = 'If this listener needs a login, put the user and password in the URL.';
    throw new RedomqError('UNREACHABLE', `${(error as RedomqError).message} ${hint}`, { cause: error });
  }
  return connectionTo(cluster);
}

function connectionTo(cluster: Cluster): Connection {
  const appender = new Appender(cluster);
  const members = new Set<Member>();

  async function subscribe(topic: string, groupId: string, sink: Sink, signal: AbortSignal): Promise<AsyncDisposable> {
    const member = new Member(cluster, topic, groupId, sink);
    members.add(member);
    const leave = () => member.leave().then(() => void members.delete(member));
    try {
      await member.join(signal);
    } catch (error) {
      // Not awaited, so that an abort is answered at once. Disposing of the connection waits for it.
      void leave();
      throw error;
    }
    return { [Symbol.asyncDispose]: leave };
  }

  return {
    capabilities,
    admin: adminOf(cluster),
    failed: cluster.failed,
    findTopics: (names, signal) => findTopics(cluster, names, signal),

    async openTopic(spec, opening) {
      const { route, limits } = await openTopic(cluster, spec, opening);
      const { topic } = route;
      const partitions = route.leaders.length;
      return {
        partitions,
        limits,
        partitionOf: (key) => partitionOf(key, partitions),
        append: (records, signal) => appender.append(topic, records, signal),
        ensureGroup: ({ name, from }, signal) => ensureGroup(cluster, topic, groupIdOf(spec.name, name), from, signal),
        subscribe: (group, sink, signal) => subscribe(topic, groupIdOf(spec.name, group), sink, signal),
      };
    },

    async [Symbol.asyncDispose]() {
      await Promise.all([...members].map((member) => member.leave()));
      cluster[Symbol.dispose]();
    },
  };
}
