/** Whether HTTP defines `method` as safe, that is, without side effects. */
export function isSafeMethod(method: string): boolean {
  return /^(GET|HEAD|OPTIONS)$/i.test(method);
}
