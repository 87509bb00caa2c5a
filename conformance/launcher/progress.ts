export type Progress = (line: string) => void;

export const toStderr: Progress = (line) => void process.stderr.write(`${line}\n`);

const REMINDER_INTERVAL = 15_000;

/** Reports a slow step when it begins, while it lasts and when it has succeeded. */
export async function step<T>(progress: Progress, label: string, work: () => Promise<T>): Promise<T> {
  const began = performance.now();
  const elapsed = () => `${((performance.now() - began) / 1000).toFixed(1)} s`;
  progress(`${label} ...`);
  using _reminders = setInterval(() => progress(`${label} ... ${elapsed()}`), REMINDER_INTERVAL);
  const result = await work();
  progress(`${label}: done in ${elapsed()}`);
  return result;
}
