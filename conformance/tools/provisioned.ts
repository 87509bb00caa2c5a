import type { Connection, Driver } from '../../core/ports/index.ts';
import { overridingConnection, overridingHandle } from './overriding.ts';

/** For a URL that can create nothing: `operator` makes each topic and group just before the driver looks for it. */
export function provisioned(driver: Driver, operator: () => Promise<Connection>): Driver {
  return {
    parameters: driver.parameters,
    async connect(url, connecting) {
      const connection = await driver.connect(url, connecting);
      return overridingConnection(connection, {
        async openTopic(spec, opening) {
          if (!spec.autoCreate) return connection.openTopic(spec, opening);
          const made = await (await operator()).openTopic(spec, opening);
          const handle = await connection.openTopic(spec, opening);
          return overridingHandle(handle, {
            async ensureGroup(group, signal) {
              await made.ensureGroup(group, signal);
              await handle.ensureGroup(group, signal);
            },
          });
        },
      });
    },
  };
}
