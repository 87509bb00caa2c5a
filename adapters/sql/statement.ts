export type Value = string | Uint8Array;

/** SQL whose values are kept apart from its text, so that each client can pass them in its own way. */
export class Sql {
  readonly texts: readonly string[];
  /** One between each two texts. */
  readonly holes: readonly Hole[];

  constructor(texts: readonly string[], holes: readonly Hole[] = []) {
    this.texts = texts;
    this.holes = holes;
  }

  /** `place` turns each value, in order, into a placeholder or a literal. */
  render(place: (value: Value) => string): string {
    let text = this.texts[0]!;
    for (let index = 0; index < this.holes.length; index++) {
      text += fill(this.holes[index]!, place) + this.texts[index + 1]!;
    }
    return text;
  }
}

/** A number becomes part of the text, and an array a list with commas. */
type Hole = Sql | Value | number | readonly Hole[];

function fill(hole: Hole, place: (value: Value) => string): string {
  if (typeof hole === 'number') return BigInt(Math.ceil(hole)).toString();
  if (hole instanceof Sql) return hole.render(place);
  return Array.isArray(hole) ? hole.map((each) => fill(each, place)).join(', ') : place(hole as Value);
}

export function sql(texts: readonly string[], ...holes: Hole[]): Sql {
  return new Sql(texts, holes);
}

/** For text that is the store's own. */
export function raw(text: string): Sql {
  return new Sql([text]);
}

export const nothing = raw('');

export function joined(parts: readonly Sql[], separator: string): Sql {
  return new Sql(['', ...parts.slice(1).map(() => separator), ''], parts);
}

/** Splits a list into pieces that one statement can take. */
export function* pieces<T>(items: readonly T[], length = 1_000): Generator<T[]> {
  for (let start = 0; start < items.length; start += length) yield items.slice(start, start + length);
}

export function bufferOf(bytes: Uint8Array): Buffer {
  return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
}

/** MySQL keeps text as bytes, which no collation can confuse. */
export function textOf(column: unknown): string {
  return typeof column === 'string' ? column : bufferOf(column as Uint8Array).toString();
}
