import { abortable, type Driver } from '../../core/ports/index.ts';
import { RocketMqConnection } from './connection.ts';
import { DirectTransport } from './direct/transport.ts';
import { ProxyTransport } from './proxy/transport.ts';
import { loadStubs } from './proxy/vendor.ts';
import { parameters, settingsOf } from './settings.ts';

/** Apache RocketMQ 5: straight to the brokers where the URL gives `namesrv`, else through the proxy. */
export const rocketmq: Driver = {
  parameters,
  async connect(url, signal) {
    const settings = await settingsOf(url);
    const transport =
      settings.nameServers.length > 0 ? new DirectTransport(settings) : new ProxyTransport(settings, await loadStubs());
    try {
      await abortable(transport.connect(), signal);
    } catch (error) {
      await transport[Symbol.asyncDispose]();
      throw error;
    }
    return new RocketMqConnection(transport);
  },
};
