import { deadLetters, type Message, type Topic } from '../../index.ts';
import type { Session } from './session.ts';

/** The first dead letters of a group. */
export async function takeDeadLetters(
  session: Session,
  topic: Topic,
  count = 1,
  group = 'g',
): Promise<Message<Uint8Array>[]> {
  return (await session.join(deadLetters(topic, group), { group: 'undertaker' })).take(count);
}
