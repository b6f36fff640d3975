/** True under `npm run test:full`. Otherwise the slowest tests use a fixed sample of their cases, to keep CI short. */
export const IS_FULL_RUN = process.env.FULL_TESTS === '1';

/** Returns one in `stride` of `cases`, or all of them in a full run. */
export function sampleCases(cases, stride) {
  return IS_FULL_RUN ? cases : cases.filter((_, index) => index % stride === 0);
}
