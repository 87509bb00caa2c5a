/** Disposing must end within about a second, whatever the server does. */
const FAREWELL_MS = 800;

/** Waits for work that is a courtesy to other clients, but not for long, and whatever its outcome. */
export async function linger(work: Iterable<PromiseLike<unknown>>, ms = FAREWELL_MS): Promise<void> {
  const { promise: late, resolve } = Promise.withResolvers<void>();
  using _ = setTimeout(resolve, ms);
  await Promise.race([Promise.allSettled(work), late]);
}
