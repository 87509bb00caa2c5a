/** Property names that some broker acts on, adds or strips. They are refused on all, so that programs stay portable. */
export const reservedProperties: ReadonlySet<string> = new Set([
  // RabbitMQ
  'CC',
  'BCC',
  'x-death',
  'x-delivery-count',
  'x-acquired-count',
  // RocketMQ
  'KEYS',
  'TAGS',
  'WAIT',
  'DELAY',
  'UNIQ_KEY',
]);
