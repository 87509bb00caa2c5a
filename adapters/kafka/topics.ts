import { type AppendLimits, RedomqError, type TopicSpec } from '../../core/ports/index.ts';
import type { Cluster, Route } from './cluster.ts';
import { check, is, onceSettled, refusal, topicNotFound } from './errors.ts';
import { nativeNamesOf } from './names.ts';
import { listOffsets } from './offsets.ts';
import { BROKER_TIMEOUT, type Config, TOPIC_RESOURCE } from './protocol.ts';
import { BATCH_HEADER } from './records/layout.ts';

const COPIES = { single: 1, 'double-write': 2, raft3: 3 };
const STOCK_BATCH_LIMIT = 1_048_588;
/** The most that Kafka's framing adds to one record, with all the headers that it may have. */
const RECORD_FRAMING = 400;
/** Room beside the body for the largest key, id and properties, with their framing. */
const BESIDE_BODY = 16 * 1024;

const majorityOf = (copies: number) => Math.floor(copies / 2) + 1;
const batchLimitFor = (spec: TopicSpec) => Math.max(STOCK_BATCH_LIMIT, spec.maxBodyBytes + BESIDE_BODY);

export function openTopic(
  cluster: Cluster,
  spec: TopicSpec,
  signal: AbortSignal,
): Promise<{ route: Route; limits: AppendLimits }> {
  return onceSettled(signal, async () => {
    const route = (await findTopic(cluster, spec.name, signal)) ?? (await create(cluster, spec, signal));
    const configs = await configsOf(cluster, route.topic, signal);
    checkReplication(spec, route, configs.get('min.insync.replicas'));
    return { route, limits: limitsOf(configs.get('max.message.bytes') ?? batchLimitFor(spec)) };
  });
}

/** An alias wins: it holds the messages, even if the topic's own name has since become free. */
async function findTopic(cluster: Cluster, name: string, signal: AbortSignal): Promise<Route | undefined> {
  const [first, alias] = nativeNamesOf(name) as [string, string?];
  // A user whose rights name the topic exactly may not even ask about its alias.
  const aliased = alias === undefined ? undefined : await cluster.findIfAllowed(alias, signal);
  return aliased ?? cluster.find(first, signal);
}

/** Kafka does not tell a user whether a topic exists that it has no rights on, so such a one counts as missing. */
export async function findTopics(cluster: Cluster, names: readonly string[], signal: AbortSignal): Promise<string[]> {
  if (names.length === 0) return [];
  const existing = new Set(await cluster.topics(signal, [...new Set(names.flatMap(nativeNamesOf))]));
  return names.filter((name) => nativeNamesOf(name).some((native) => existing.has(native)));
}

/** Does the work on an existing topic, from the start again while the cluster says "not yet". */
export function withTopic<T>(
  cluster: Cluster,
  name: string,
  signal: AbortSignal,
  work: (route: Route) => Promise<T>,
): Promise<T> {
  return onceSettled(signal, async () => {
    const route = await findTopic(cluster, name, signal);
    if (!route) throw topicNotFound(name);
    return work(route);
  });
}

/** Waits until the metadata shows this many partitions and their leaders serve them. */
export function awaitPartitions(cluster: Cluster, topic: string, count: number, signal: AbortSignal): Promise<Route> {
  return onceSettled(signal, async () => {
    const route = await cluster.find(topic, signal);
    if (!route || route.leaders.length < count) throw refusal('LEADER_NOT_AVAILABLE', `set up topic "${topic}"`);
    await listOffsets(cluster, route, 'earliest', signal);
    return route;
  });
}

async function create(cluster: Cluster, spec: TopicSpec, signal: AbortSignal): Promise<Route> {
  if (!spec.autoCreate) throw topicNotFound(spec.name);
  const controller = await cluster.controller(signal);
  const names = nativeNamesOf(spec.name);
  // The metadata lists only live brokers. Asking the controller keeps an outage from making a topic with one copy.
  const counts = spec.replication ? [COPIES[spec.replication]] : [3, 2, 1];
  for (;;) {
    const [topic, copies] = [names[0]!, counts[0]!];
    const topics = [
      { topic, numPartitions: spec.partitions, replicationFactor: copies, configEntries: configsFor(spec, copies) },
    ];
    const [answer] = (await controller.call('CreateTopics', { topics, timeout: BROKER_TIMEOUT }, signal)).topicErrors;
    if (is(answer.errorCode, 'INVALID_TOPIC_EXCEPTION') && names.length > 1) names.shift();
    else if (is(answer.errorCode, 'INVALID_REPLICATION_FACTOR') && counts.length > 1) counts.shift();
    else {
      if (!is(answer.errorCode, 'TOPIC_ALREADY_EXISTS')) check(answer, `create topic "${topic}"`);
      return awaitPartitions(cluster, topic, 1, signal);
    }
  }
}

function configsFor(spec: TopicSpec, copies: number): Config[] {
  return [
    { name: 'cleanup.policy', value: 'delete' },
    { name: 'min.insync.replicas', value: String(majorityOf(copies)) },
    { name: 'max.message.bytes', value: String(batchLimitFor(spec)) },
    ...(spec.retention === undefined ? [] : retentionConfigs(spec.retention)),
  ];
}

export function retentionConfigs(retention: number): Config[] {
  if (retention !== Infinity) return [{ name: 'retention.ms', value: String(Math.ceil(retention)) }];
  return ['retention.ms', 'retention.bytes'].map((name) => ({ name, value: '-1' }));
}

/** Empty for a user who may use the topic but not see its settings. */
async function configsOf(cluster: Cluster, name: string, signal: AbortSignal): Promise<Map<string, number>> {
  const resources = [{ type: TOPIC_RESOURCE, name, configNames: ['max.message.bytes', 'min.insync.replicas'] }];
  const [answer] = (await cluster.ask('DescribeConfigs', { resources }, signal)).resources;
  if (!is(answer.errorCode, 'TOPIC_AUTHORIZATION_FAILED')) check(answer, `read the settings of topic "${name}"`);
  return new Map(answer.configEntries.map(({ configName, configValue }) => [configName, Number(configValue)]));
}

function checkReplication({ replication }: TopicSpec, { topic, copies }: Route, confirming: number | undefined): void {
  if (!replication) return;
  const wanted = COPIES[replication];
  if (copies >= wanted && (confirming ?? wanted) >= majorityOf(wanted)) return;
  throw new RedomqError(
    'TOPOLOGY_MISMATCH',
    `Kafka topic "${topic}" has a replication factor of ${copies} and min.insync.replicas of ${confirming ?? 'unknown'}, ` +
      `but replication '${replication}' needs ${wanted} and ${majorityOf(wanted)}. Change the topic or the option.`,
  );
}

/** All of an append may be for one partition, so it must fit one batch: half for the records, half for their framing. */
function limitsOf(batchLimit: number): AppendLimits {
  const half = Math.floor((Math.min(batchLimit, STOCK_BATCH_LIMIT) - BATCH_HEADER) / 2);
  return {
    batchRecords: Math.max(1, Math.floor(half / RECORD_FRAMING)),
    batchBytes: half,
    recordBytes: batchLimit - BATCH_HEADER - RECORD_FRAMING,
  };
}
