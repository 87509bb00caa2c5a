import type { Engine } from '../../broker/engine/engine.ts';
import type { Admin } from '../../core/ports/index.ts';
import { call } from './call.ts';

export function adminOf(engine: Engine): Admin {
  return {
    listTopics: (signal) => call(signal, () => engine.topics().map(({ name }) => name)),
    describeTopic: (topic, signal) =>
      call(signal, () => {
        const { partitions, groups } = engine.topic(topic);
        return { partitions: partitions.length, groups: Array.from(groups.values(), ({ name }) => name) };
      }),
    growTopic: (topic, partitions, signal) => call(signal, () => engine.growTopic(engine.topic(topic), partitions)),
    deleteTopic: (topic, signal) => call(signal, () => engine.deleteTopic(engine.topic(topic))),
    setRetention: (topic, retention, signal) => call(signal, () => engine.setRetention(engine.topic(topic), retention)),
    trim: (topic, signal) => call(signal, () => engine.trim(engine.topic(topic))),
    members: (topic, group, signal) => call(signal, () => engine.coordinator(engine.topic(topic), group).members()),
    seek: (topic, group, to, signal) => call(signal, () => engine.coordinator(engine.topic(topic), group).seek(to)),
    deleteGroup: (name, group, signal) =>
      call(signal, () => {
        const topic = engine.topic(name);
        return engine.deleteGroup(topic, engine.group(topic, group));
      }),
    lag: (name, group, signal) =>
      call(signal, () => {
        const topic = engine.topic(name);
        const { positions } = engine.group(topic, group);
        return topic.partitions.map(({ index, end }) => end - positions[index]!);
      }),
  };
}
