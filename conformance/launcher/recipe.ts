import type { Probe } from './probe.ts';
import type { Command } from './sandbox.ts';
import type { Source } from './sources.ts';

export type Settings = Readonly<Record<string, string | number | boolean>>;

/** How to run one kind of server. `Extras` is what it offers beyond what all servers do. */
export interface Recipe<Extras = object> {
  readonly name: string;
  readonly source: Source;
  /** Under root, such a server runs as `nobody`. */
  readonly refusesRoot?: boolean;
  plan(site: Site): Plan<Extras>;
}

/** What one server is given. */
export interface Site {
  /** The folder of the downloaded programs. */
  readonly installed: string;
  /** Fresh, and every command's working folder. */
  readonly folder: string;
  /** The first of ten free ports. */
  readonly port: number;
  readonly password: string;
  /** The caller's settings, which win over the recipe's. */
  readonly settings: Settings;
}

export interface Plan<Extras = object> {
  readonly url: string;
  readonly files: Readonly<Record<string, string>>;
  /** Runs once, before the first start. */
  readonly initialize?: Command;
  /** Started in turn, each once the one before it is ready. */
  readonly daemons: readonly Daemon[];
  readonly extras: Extras;
}

export interface Daemon extends Command {
  readonly ready: readonly Probe[];
}

export function configLines(settings: Settings, separator = '='): string {
  return Object.entries(settings)
    .map(([name, value]) => `${name}${separator}${value}\n`)
    .join('');
}
