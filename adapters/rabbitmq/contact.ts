/** The broker may drop a connection, and give away its partitions, two heartbeats after it last heard from it. */
const TRUSTED_HEARTBEATS = 1.6;
const PROBES_PER_HEARTBEAT = 5;

/**
 * Calls `lost` before the broker can have given this client up. Heartbeats cannot tell that: both sides time out alike,
 * and what arrives does not show that anything gets through the other way. An answered probe does, as of its sending.
 */
export function watchContact(
  heartbeatMs: number,
  probe: () => Promise<unknown>,
  lost: (silentMs: number) => void,
): Disposable {
  const trustMs = heartbeatMs * TRUSTED_HEARTBEATS;
  let expiry = setTimeout(lost, trustMs, trustMs);
  let isProbing = false;
  let isOver = false;

  async function renew(): Promise<void> {
    if (isProbing) return;
    isProbing = true;
    const sentAt = performance.now();
    await probe();
    isProbing = false;
    if (isOver) return;
    clearTimeout(expiry);
    expiry = setTimeout(lost, Math.max(sentAt + trustMs - performance.now(), 0), trustMs);
  }

  // A probe fails only with its connection, and the trust then runs out.
  const prober = setInterval(() => void renew().catch(() => {}), heartbeatMs / PROBES_PER_HEARTBEAT);
  return {
    [Symbol.dispose]() {
      isOver = true;
      clearInterval(prober);
      clearTimeout(expiry);
    },
  };
}
