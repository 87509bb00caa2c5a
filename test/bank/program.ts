import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

/** One of the example's programs, which can be started any number of times, and must not fail by itself. */
export class Program implements AsyncDisposable {
  /** All that it has printed, on either stream. */
  output = '';
  readonly #name: string;
  readonly #env: NodeJS.ProcessEnv;
  #child: ChildProcess | undefined;
  #closed: Promise<unknown> | undefined;

  constructor(name: string, env: NodeJS.ProcessEnv) {
    this.#name = name;
    // Stripping the types is most of a start.
    this.#env = { ...process.env, ...env, NODE_COMPILE_CACHE: join(tmpdir(), 'node-compile-cache') };
  }

  /** Resolves once it has printed that it is at work. */
  async start(): Promise<void> {
    const script = join(import.meta.dirname, `../../examples/bank/${this.#name}.ts`);
    const child = spawn(process.execPath, ['--conditions=redomq-source', script], { env: this.#env });
    for (const stream of [child.stdout, child.stderr]) stream.on('data', (chunk) => (this.output += chunk));
    this.#child = child;
    this.#closed = once(child, 'close');
    await Promise.race([once(child.stdout, 'data'), this.#closed]);
    this.assertWell();
  }

  async run(): Promise<string> {
    await this.start();
    await this.#closed;
    this.assertWell();
    return this.output;
  }

  async end(signal: 'SIGKILL' | 'SIGTERM'): Promise<void> {
    this.#child?.kill(signal);
    await this.#closed;
    this.assertWell();
  }

  assertWell(): void {
    const code = this.#child?.exitCode;
    if (code) throw new Error(`${this.#name} exited with ${code}:\n${this.output.slice(-3000)}`);
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.#child?.kill('SIGKILL');
    await this.#closed;
  }
}
