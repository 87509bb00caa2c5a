import { join } from 'node:path';
import type { Site } from '../recipe.ts';

export function classPathOf({ installed }: Site): string {
  return join(installed, '*');
}

/** For a JVM that does little work: it starts sooner and stays small. */
export const LIGHT_JVM = ['-Xmx256m', '-XX:+UseSerialGC', '-XX:TieredStopAtLevel=1'];
/** For a broker: the optimizing compiler, and the collector with the best throughput. */
export const BROKER_JVM = ['-Xms512m', '-Xmx1g', '-XX:+UseParallelGC'];

/** A JVM that writes nothing outside the server's folder, even when it is killed. */
export function java(site: Site, ...args: string[]): string[] {
  return [
    'java',
    '-XX:-UsePerfData',
    `-Djava.io.tmpdir=${site.folder}`,
    `-Duser.home=${site.folder}`,
    '-Djava.net.preferIPv4Stack=true',
    '--enable-native-access=ALL-UNNAMED',
    '--sun-misc-unsafe-memory-access=allow',
    '--class-path',
    classPathOf(site),
    ...args,
  ];
}
