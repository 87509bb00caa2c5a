import { JAVA, MAVEN, MICROMAMBA, type Tool } from './prerequisites.ts';
import type { Command } from './sandbox.ts';

/** Where a server's programs come from. */
export interface Source {
  readonly tools: readonly Tool[];
  /** Absent for a program that is already on the PATH. */
  readonly download?: Download;
}

export interface Download {
  readonly packages: readonly string[];
  /** Written to the command's working folder. */
  readonly files?: Readonly<Record<string, string>>;
  command(target: string): Command;
}

/** The jars of these `group:artifact:version` coordinates and of their dependencies, in one folder. */
export function maven(...packages: string[]): Source {
  const pom = `<project>
    <modelVersion>4.0.0</modelVersion>${coordinates('redomq:server:0')}
    <dependencies>${packages.map((name) => `<dependency>${coordinates(name)}</dependency>`).join('')}</dependencies>
  </project>`;
  const copyJars = ['mvn', '--batch-mode', 'dependency:copy-dependencies', '-DincludeScope=runtime'];
  return {
    tools: [JAVA, MAVEN],
    download: {
      packages,
      files: { 'pom.xml': pom },
      command: (target) => ({ argv: [...copyJars, `-DoutputDirectory=${target}`] }),
    },
  };
}

export function condaForge(...packages: string[]): Source {
  const create = ['micromamba', 'create', '--yes', '--override-channels', '--channel', 'conda-forge'];
  return {
    tools: [MICROMAMBA],
    download: { packages, command: (target) => ({ argv: [...create, '--prefix', target, ...packages] }) },
  };
}

function coordinates(name: string): string {
  const [group, artifact, version] = name.split(':');
  return `<groupId>${group}</groupId><artifactId>${artifact}</artifactId><version>${version}</version>`;
}
