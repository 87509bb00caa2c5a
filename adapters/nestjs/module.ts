import type { ModulesContainer } from '@nestjs/core';
import { type Client, connect, type ConnectOptions, RedomqError } from '../../index.ts';
import { type ProducerEntry, producerBindings, redomqClient } from '../injection/tokens.ts';
import { RedomqHealthIndicator } from './health.ts';
import { lifeCycle, RedomqLifeCycleModule } from './life-cycle.ts';

/** Nest's `DynamicModule` by shape, so that a program without Nest installed still compiles. */
export interface NestModule {
  module: new () => object;
  global?: boolean;
  imports?: any[];
  providers: any[];
  exports?: any[];
}

export interface RedomqOptions extends ConnectOptions<any> {
  /** How long shutdown waits for running listeners, and then again for buffered sends. Default 30,000 ms. */
  readonly drainTimeout?: number;
}

export interface RootProducers {
  /** The producers that every module can inject. */
  readonly producers?: readonly ProducerEntry[];
}

export interface RedomqAsyncOptions extends RootProducers {
  readonly imports?: readonly unknown[];
  readonly inject?: readonly unknown[];
  readonly useFactory: (...injected: any[]) => RedomqOptions | Promise<RedomqOptions>;
}

const optionsToken = Symbol('redomq options');

export class RedomqModule {
  /** Connects, and runs the application's listeners. The module is global. */
  static forRoot({ producers = [], ...options }: RedomqOptions & RootProducers = {}): Promise<NestModule> {
    return RedomqModule.forRootAsync({ producers, useFactory: () => options });
  }

  /** Like `forRoot`, with options that are made from other providers, such as a pool. */
  static async forRootAsync(given: RedomqAsyncOptions): Promise<NestModule> {
    const { producers = [], imports = [], inject = [], useFactory, ...unknown } = { ...given };
    if (typeof useFactory !== 'function' || Object.keys(unknown).length > 0) {
      throw new RedomqError(
        'INVALID_OPTION',
        'forRootAsync takes useFactory, and optionally imports, inject and producers. The factory returns the rest.',
      );
    }
    const nest = await import('@nestjs/core');
    const exported = [
      { provide: redomqClient, inject: [optionsToken], useFactory: connectBy },
      {
        provide: RedomqHealthIndicator,
        inject: [redomqClient],
        useFactory: (mq: Client) => new RedomqHealthIndicator(mq),
      },
      ...producerProviders(producers),
    ];
    const hooks = {
      provide: Symbol('redomq life cycle'),
      inject: [nest.ModulesContainer, redomqClient, optionsToken],
      useFactory: (modules: ModulesContainer, mq: Client<unknown>, { drainTimeout: timeout }: RedomqOptions) =>
        lifeCycle(nest, modules, mq, timeout === undefined ? {} : { timeout }),
    };
    const providers = [{ provide: optionsToken, inject, useFactory }, ...exported];
    return {
      module: RedomqModule,
      global: true,
      imports: [...imports, { module: RedomqLifeCycleModule, providers: [hooks] }],
      providers,
      exports: providers.map(({ provide }) => provide),
    };
  }

  /** Producers for the importing module alone. */
  static forFeature(producers: readonly ProducerEntry[]): NestModule {
    const providers = producerProviders(producers);
    return { module: RedomqModule, providers, exports: providers.map(({ provide }) => provide) };
  }
}

function producerProviders(entries: readonly ProducerEntry[]) {
  return [...producerBindings(entries)].map(([provide, useFactory]) => ({
    provide,
    inject: [redomqClient],
    useFactory,
  }));
}

function connectBy(given: RedomqOptions): Promise<Client<unknown>> {
  if (typeof given !== 'object' || given === null) {
    throw new RedomqError('INVALID_OPTION', 'The useFactory of forRootAsync must return options, such as { url }.');
  }
  const { drainTimeout = 0, ...options } = given;
  // Left to `close()`, a bad value would show only at shutdown, and cut the drain short.
  if (!(typeof drainTimeout === 'number' && drainTimeout >= 0 && drainTimeout < 2 ** 31)) {
    throw new RedomqError('INVALID_OPTION', 'The option drainTimeout must be milliseconds, from 0 to 24 days.');
  }
  return connect(options);
}
