import { execFile } from 'node:child_process';
import { promisify } from 'node:util';

export interface Tool {
  readonly name: string;
  readonly versionCommand: readonly [string, ...string[]];
  /** The oldest release that will do. */
  readonly minimum?: string;
  readonly howToGet: string;
}

export const JAVA: Tool = {
  name: 'Java',
  versionCommand: ['java', '--version'],
  minimum: '25',
  howToGet: 'install a JDK such as Temurin, from https://adoptium.net',
};

export const MAVEN: Tool = {
  name: 'Maven',
  versionCommand: ['mvn', '--version'],
  minimum: '3.10',
  howToGet: 'see https://maven.apache.org/install.html',
};

export const MICROMAMBA: Tool = {
  name: 'micromamba',
  versionCommand: ['micromamba', '--version'],
  howToGet: 'see https://mamba.readthedocs.io',
};

export const PS: Tool = {
  name: 'ps',
  versionCommand: ['ps', '-p', String(process.pid)],
  howToGet: "install your system's procps package",
};

const versionOrder = new Intl.Collator('en', { numeric: true });

/** One sentence that names each missing tool and how to get it, or undefined if none is missing. */
export async function missingTools(server: string, tools: readonly Tool[]): Promise<string | undefined> {
  const missing = (await Promise.all(tools.map(shortfall))).filter((text) => text !== undefined);
  return missing.length > 0 ? `${server} needs ${missing.join(' and ')}.` : undefined;
}

async function shortfall({ name, versionCommand, minimum, howToGet }: Tool): Promise<string | undefined> {
  const wanted = minimum ? `${name} ${minimum} or later` : name;
  const [file, ...args] = versionCommand;
  const output = await promisify(execFile)(file, args, { env: process.env }).catch(() => undefined);
  if (!output) return `${wanted} on the PATH (${howToGet})`;
  const version = /(?<=\s|^)\d+(\.\d+)*/.exec(output.stdout)?.[0] ?? 'an unknown version';
  return minimum && versionOrder.compare(version, minimum) < 0 ? `${wanted}, not ${version} (${howToGet})` : undefined;
}
