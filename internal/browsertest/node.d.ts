// As much of Node.js as the browser tests use.
declare const process: { argv: string[]; env: Record<string, string>; stdout: { write(text: string): void } };

declare module "node:assert/strict" {
  const assert: {
    ok(value: unknown, message?: string): asserts value;
    equal<T>(got: T, want: T, message?: string): void;
    deepEqual<T>(got: T, want: T, message?: string): void;
    match(got: string, want: RegExp): void;
    fail(message: string): never;
  };
  export default assert;
}
declare module "node:fs" {
  export function readFileSync(file: string | number, encoding: "utf8"): string;
}
declare module "node:module" {
  export function createRequire(from: string): (name: "playwright-core") => typeof import("playwright-core");
}
declare module "node:path" {
  export function join(...parts: string[]): string;
}
declare module "node:url" {
  export function pathToFileURL(path: string): URL;
}
