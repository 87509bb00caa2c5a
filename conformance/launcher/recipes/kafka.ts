import { randomBytes } from 'node:crypto';
import { join } from 'node:path';
import { HOST } from '../ports.ts';
import { framed, wholeFrame } from '../probe.ts';
import { configLines, type Recipe } from '../recipe.ts';
import { maven } from '../sources.ts';
import { BROKER_JVM, classPathOf, java, LIGHT_JVM } from './java.ts';

export interface KafkaExtras {
  /** For `java --class-path`: the broker, its client and its command-line tools. */
  readonly classPath: string;
}

const VERSION = '4.4.0';
const CONFIG = 'server.properties';
// Metadata (3), version 4, correlation id 1, no client id, no topics, no auto-creation.
const METADATA_REQUEST = framed(Buffer.from(['0003', '0004', '00000001', 'ffff', '00000000', '00'].join(''), 'hex'));
// The count follows the correlation id and the throttle time. A broker lists itself only once it is unfenced.
const listsABroker = wholeFrame((reply) => reply.readInt32BE(8) > 0);

export const kafka: Recipe<KafkaExtras> = {
  name: 'kafka',
  source: maven(
    `org.apache.kafka:kafka_2.13:${VERSION}`,
    `org.apache.kafka:kafka-tools:${VERSION}`,
    'org.slf4j:slf4j-simple:1.7.36', // Kafka is built on SLF4J 1.7.
  ),
  plan(site) {
    const broker = `${HOST}:${site.port}`;
    const controller = `${HOST}:${site.port + 1}`;
    const format = ['kafka.tools.StorageTool', 'format', `--cluster-id=${randomBytes(16).toString('base64url')}`];
    return {
      url: `kafka://${broker}`,
      files: {
        [CONFIG]: configLines({
          'process.roles': 'broker,controller',
          'node.id': 1,
          listeners: `PLAINTEXT://${broker},CONTROLLER://${controller}`,
          'controller.listener.names': 'CONTROLLER',
          'controller.quorum.voters': `1@${controller}`,
          'log.dirs': join(site.folder, 'data'),
          'auto.create.topics.enable': false,
          'broker.heartbeat.interval.ms': 500,
          'group.initial.rebalance.delay.ms': 0,
          'group.min.session.timeout.ms': 1000,
          'offsets.topic.num.partitions': 1,
          'offsets.topic.replication.factor': 1,
          'transaction.state.log.num.partitions': 1,
          'transaction.state.log.replication.factor': 1,
          'transaction.state.log.min.isr': 1,
          'log.cleaner.dedupe.buffer.size': 8 * 2 ** 20,
          ...site.settings,
        }),
      },
      initialize: { argv: java(site, ...LIGHT_JVM, ...format, '--config', CONFIG) },
      daemons: [
        {
          argv: java(site, ...BROKER_JVM, '-Dorg.slf4j.simpleLogger.showDateTime=true', 'kafka.Kafka', CONFIG),
          ready: [{ port: site.port, request: METADATA_REQUEST, judge: listsABroker }],
        },
      ],
      extras: { classPath: classPathOf(site) },
    };
  },
};
