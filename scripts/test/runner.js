import circus from 'jest-circus/runner';

/**
 * Jest refuses `import()` between tests, but keeps a flag where concurrent tests need a count: when one ends, those
 * still running can no longer load a driver. This is its own runner, with the count.
 */
export default function runner(globalConfig, config, environment, runtime, ...rest) {
  const enter = runtime.enterTestCode.bind(runtime);
  const leave = runtime.leaveTestCode.bind(runtime);
  let running = 0;
  runtime.enterTestCode = () => {
    running++;
    enter();
  };
  runtime.leaveTestCode = () => {
    if (--running <= 0) leave();
  };
  return (circus.default ?? circus)(globalConfig, config, environment, runtime, ...rest);
}
