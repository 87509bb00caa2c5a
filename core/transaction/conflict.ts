/** Throw this inside `mq.transaction` to have the function run again from the start. */
export class Conflict extends Error {
  override readonly name = 'Conflict';

  constructor(message = 'The transaction conflicted with another.', options?: ErrorOptions) {
    super(message, options);
  }
}
