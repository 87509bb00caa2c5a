import type { Link } from '../supervise/supervisor.ts';

/** Whether no group of the topic has a backlog. A connection without admin calls leaves placement to its broker. */
export async function isCaughtUp(
  topic: string,
  { connection: { admin, capabilities }, signal }: Link,
): Promise<boolean> {
  if (!admin) return true;
  if (capabilities.lagOmitsDelivered) return false;
  try {
    const { groups } = await admin.describeTopic(topic, signal);
    const lags = await Promise.all(groups.map((group) => admin.lag(topic, group, signal)));
    return groups.length > 0 && lags.flat().every((lag) => lag === 0);
  } catch {
    return false;
  }
}
