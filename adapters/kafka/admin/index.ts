import type { Admin } from '../../../core/ports/index.ts';
import type { Cluster } from '../cluster.ts';
import { groupAdmin } from './groups.ts';
import { topicAdmin } from './topics.ts';

export function adminOf(cluster: Cluster): Admin {
  return { ...topicAdmin(cluster), ...groupAdmin(cluster) };
}
