// Format 1. RocketMQ allows `%` and `|`, which the library's names never hold, and forbids the dot.
import { fitName } from '../../core/ports/index.ts';

const TOPIC_LENGTH = 127;
const GROUP_LENGTH = 120;
const SYSTEM_NAME =
  /^(rmq_sys_|RMQ_SYS_|CID_RMQ_SYS_)|^(TBW102|SCHEDULE_TOPIC_XXXX|BenchmarkTest|TRANS_CHECK_MAX_TIME_TOPIC|SELF_TEST_TOPIC|OFFSET_MOVED_EVENT|CHECKPOINT_TOPIC)$/;

/** A group's name with its topic's. */
export function qualify(topic: string, group: string): string {
  return `${topic}|${group}`;
}

export function nativeTopic(topic: string): string {
  return fitName(escape(topic), TOPIC_LENGTH);
}

export function nativeGroup(topic: string, group: string): string {
  return fitName(escape(qualify(topic, group)), GROUP_LENGTH);
}

/** The topic's or qualified group's name, unless it had to be shortened. */
export function unescape(native: string): string {
  return native.replace(/^\|/, '').replaceAll('%', '.');
}

function escape(name: string): string {
  return (SYSTEM_NAME.test(name) ? '|' : '') + name.replaceAll('.', '%');
}
