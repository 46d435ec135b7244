declare const process: any;

// Calls `work` until it has used this much CPU time.
export function repeat(seconds: number, work: () => unknown) {
  const used = () => process.cpuUsage().user / 1e6;
  for (const end = used() + seconds; used() < end; ) work();
}
