import { deadLetters, type Message, type Topic } from '../../index.ts';
import { fail } from './expect.ts';
import type { Scene } from './scene.ts';
import type { Session } from './session.ts';

/** Has the group `g` fail this many messages, and leave. */
export async function bury(scene: Scene, session: Session, topic: Topic, count: number): Promise<void> {
  let buried = 0;
  session.mq.on('deadLetter', () => buried++);
  const { consumer } = await session.join(topic, { retry: { attempts: 1 } }, fail);
  await scene.until(`${count} dead letters`, () => buried >= count);
  await consumer.close();
}

/** The first dead letters of a group. */
export async function takeDeadLetters(
  session: Session,
  topic: Topic,
  count = 1,
  group = 'g',
): Promise<Message<Uint8Array>[]> {
  return (await session.join(deadLetters(topic, group), { group: 'undertaker' })).take(count);
}
