import { delayTopic, type Topic } from '../../index.ts';
import type { Scene } from './scene.ts';

/** Where the clients can create nothing, an operator makes the delay topic before they first look for it. */
export async function provisionDelay(scene: Scene, topic: Topic<unknown, unknown>): Promise<void> {
  const levels = scene.adopt(delayTopic(topic));
  if (scene.target.provisionUrl === undefined) return;
  const { name, options } = levels;
  const { partitions, retention, replication } = options;
  const spec = { name, partitions, retention, replication, autoCreate: true, maxBodyBytes: 1000, halfMessages: false };
  const handle = await (await scene.operator()).openTopic(spec, scene.signal);
  for (const group of options.groups)
    await handle.ensureGroup({ name: group, from: 'earliest', aside: false }, scene.signal);
}
