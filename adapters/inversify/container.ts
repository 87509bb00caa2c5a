/** inversify's `Container` by shape, so that a program without inversify installed still compiles. */
export interface ContainerLike {
  bind(id: any): { toConstantValue(value: any): unknown };
  getAsync(id: any): Promise<unknown>;
  isCurrentBound(id: any): boolean;
}
