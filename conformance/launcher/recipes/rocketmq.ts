import { join } from 'node:path';
import { HOST } from '../ports.ts';
import { framed, hasBytes, int32, wholeFrame } from '../probe.ts';
import { configLines, type Recipe, type Settings } from '../recipe.ts';
import { maven } from '../sources.ts';
import { BROKER_JVM, classPathOf, java, LIGHT_JVM } from './java.ts';

export interface RocketMqExtras {
  /** For `java --class-path`: the servers, the remoting client and the admin tool. */
  readonly classPath: string;
}

const VERSION = '5.5.1';
const JVM_FLAGS = [
  '-Drmq.logback.configurationFile=logback.xml',
  ...['java.nio', 'sun.nio.ch', 'jdk.internal.misc', 'jdk.internal.ref'].map(
    (name) => `--add-opens=java.base/${name}=ALL-UNNAMED`,
  ),
];
const NAME_SERVER = ['org.apache.rocketmq.namesrv.NamesrvStartup', '-c', 'namesrv.conf'];
const BROKER_WITH_PROXY = [
  'org.apache.rocketmq.proxy.ProxyStartup',
  '-pm',
  'local',
  '-bc',
  'broker.conf',
  '-pc',
  'proxy.json',
];
// The stock set-up spreads the log over dozens of files. The transaction checker warns of each idle pass.
const LOGBACK = `<configuration>
  <appender name="console" class="org.apache.rocketmq.logging.ch.qos.logback.core.ConsoleAppender">
    <encoder><pattern>%d %p %c - %m%n</pattern></encoder>
  </appender>
  <logger name="RocketmqTransaction" level="ERROR"/>
  <root level="WARN"><appender-ref ref="console"/></root>
</configuration>`;

const CLUSTER_HEADER = Buffer.from(JSON.stringify({ code: 106, language: 'OTHER', opaque: 1, flag: 0 }));
const CLUSTER_REQUEST = framed(int32(CLUSTER_HEADER.length), CLUSTER_HEADER);
// The HTTP/2 preface and an empty SETTINGS frame, which gRPC answers with a frame of the same type, 4.
const GRPC_REQUEST = 'PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\x04\0\0\0\0\0';

/** Settings go to the broker, unless their names begin with `namesrv.` or `proxy.`. */
function settingsFor(part: 'broker' | 'namesrv' | 'proxy', settings: Settings): Settings {
  const prefix = `${part}.`;
  return Object.fromEntries(
    Object.entries(settings)
      .map(([name, value]) => [name.includes('.') ? name : `broker.${name}`, value] as const)
      .filter(([name]) => name.startsWith(prefix))
      .map(([name, value]) => [name.slice(prefix.length), value]),
  );
}

export const rocketmq: Recipe<RocketMqExtras> = {
  name: 'rocketmq',
  source: maven(
    ...['namesrv', 'broker', 'proxy', 'tools'].map((part) => `org.apache.rocketmq:rocketmq-${part}:${VERSION}`),
  ),
  plan(site) {
    const { folder, port, settings } = site;
    // The broker also listens two ports below its own.
    const ports = { namesrv: port, grpc: port + 1, proxyRemoting: port + 2, replication: port + 3, broker: port + 6 };
    const namesrvAddr = `${HOST}:${ports.namesrv}`;
    const env = { ROCKETMQ_HOME: folder };
    const clusterLists = (text: string) => ({
      port: ports.namesrv,
      request: CLUSTER_REQUEST,
      judge: wholeFrame((reply) => reply.includes(text)),
    });
    return {
      url: `rocketmq://${HOST}:${ports.grpc}?namesrv=${namesrvAddr}`,
      files: {
        'logback.xml': LOGBACK,
        'namesrv.conf': configLines({
          bindAddress: HOST,
          listenPort: ports.namesrv,
          ...settingsFor('namesrv', settings),
        }),
        'broker.conf': configLines({
          brokerClusterName: 'DefaultCluster',
          brokerName: 'broker-a',
          namesrvAddr,
          bindAddress: HOST,
          brokerIP1: HOST,
          brokerIP2: HOST,
          listenPort: ports.broker,
          haListenPort: ports.replication,
          storePathRootDir: join(folder, 'data'),
          autoCreateTopicEnable: false,
          autoCreateSubscriptionGroup: false,
          transactionCheckInterval: 1000,
          // Commits are recorded in batches, and one that is not recorded by its timeout is asked about and made twice.
          transactionOpBatchInterval: 100,
          // A loaded machine would otherwise turn away any send that has waited 200 ms.
          brokerFastFailureEnable: false,
          transactionTimeOut: 1000,
          mappedFileSizeCommitLog: 128 * 2 ** 20,
          maxHashSlotNum: 500_000,
          maxIndexNum: 2_000_000,
          ...settingsFor('broker', settings),
        }),
        // Neither the proxy's two ports nor the replication port can be bound to one interface.
        'proxy.json': JSON.stringify({
          rocketMQClusterName: 'DefaultCluster',
          namesrvAddr,
          localServeAddr: HOST,
          grpcServerPort: ports.grpc,
          remotingListenPort: ports.proxyRemoting,
          ...settingsFor('proxy', settings),
        }),
      },
      daemons: [
        { argv: java(site, ...LIGHT_JVM, ...JVM_FLAGS, ...NAME_SERVER), env, ready: [clusterLists('brokerAddrTable')] },
        {
          argv: java(site, ...BROKER_JVM, ...JVM_FLAGS, ...BROKER_WITH_PROXY),
          env,
          ready: [
            clusterLists(`${HOST}:${ports.broker}`),
            { port: ports.grpc, request: GRPC_REQUEST, judge: hasBytes(3, [4]) },
          ],
        },
      ],
      extras: { classPath: classPathOf(site) },
    };
  },
};
